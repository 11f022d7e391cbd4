"""What became of `gitteam.workspace`."""

from gitteam.compat.old_modules import Names
from gitteam.workspace import preparation, processes

MODULES = {
    "gitteam.workspace.ports": Names(preparation),
    "gitteam.workspace.shell": Names(processes),
}

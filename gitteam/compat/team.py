"""What became of `gitteam.team`."""

from gitteam.compat.old_modules import Names
from gitteam.team import patterns

MODULES = {
    "gitteam.team.patterns": Names(Segment=patterns.PathPart),
}

"""What became of `gitteam.team`."""

from gitteam.compat.old_modules import Names
from gitteam.team import document, parse, patterns

MODULES = {
    "gitteam.team.patterns": Names(Segment=patterns.PathPart),
    "gitteam.team.reader": Names(document),
    "gitteam.team.schema": Names(parse),
}

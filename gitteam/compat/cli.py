"""What became of `gitteam.cli`."""

from gitteam.cli import demo_story
from gitteam.compat.old_modules import Names, old_keywords
from gitteam.model import actor

MODULES = {
    "gitteam.cli.demo.stage": Names(demo_story, PERSON=actor.PERSON, Stage=demo_story.Demo),
    "gitteam.cli.demo.story": Names(demo_story, play=old_keywords(demo_story.play, stage="demo")),
}

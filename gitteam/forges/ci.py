"""Kept for the command line, until it imports from `gitteam.forges`."""

from gitteam.forges import current_job
from gitteam.forges.forge import Job

__all__ = ["Job", "current_job"]

"""Kept for the command line, until it uses `FORGES`."""

from gitteam.forges.github_actions import pinned_source, require_writable, write_workflow

__all__ = ["pinned_source", "require_writable", "write_workflow"]

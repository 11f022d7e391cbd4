"""Run several coding agents on one git repository."""

from gitteam.compat import serve_old_names

__version__ = "0.2.0"

serve_old_names()

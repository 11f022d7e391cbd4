"""Run several coding agents on one git repository."""

from gitteam import importer

__version__ = "0.2.0"

importer.install()

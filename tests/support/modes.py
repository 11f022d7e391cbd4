"""What the environment asks of a test run. Read on import, before a test empties it."""

import os

import pytest

LONG = os.environ.get("GITTEAM_TEST_LONG") == "1"
NEWER_GIT = os.environ.get("GITTEAM_TEST_NEWER_GIT")


def slow(*values):
    """A case of a parametrized test that only `pytest -m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)

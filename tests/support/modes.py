"""What the environment asks of a test run. Read on import, before a test empties it."""

import os
import random

import pytest

NEWER_GIT = os.environ.get("GITTEAM_TEST_NEWER_GIT")
# For the random games. A seed such as 123/7 names one game of seed 123. xdist's workers inherit the one chosen here.
SEED = os.environ["GITTEAM_TEST_SEED"] = os.environ.get("GITTEAM_TEST_SEED") or str(random.randrange(10**9))
OPERATIONS = int(os.environ.get("GITTEAM_TEST_OPERATIONS") or 5_000)


def slow(*values):
    """A case of a parametrized test that only `pytest -m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)

"""What the environment asks of a test run. Read on import, before a test empties it."""

import os

LONG = os.environ.get("GITTEAM_TEST_LONG") == "1"
NEWER_GIT = os.environ.get("GITTEAM_TEST_NEWER_GIT")

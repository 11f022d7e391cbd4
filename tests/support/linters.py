"""The real Prettier and yamllint, at their defaults."""

import os
import shutil

import pytest

PRETTIER = os.environ.get("GITTEAM_TEST_PRETTIER") or shutil.which("prettier")


def assert_linters_pass(folder):
    folder.run("yamllint", "--strict", ".").passes()
    if not PRETTIER:
        pytest.skip("Prettier is not installed")
    folder.run(PRETTIER, "--check", ".").passes()

"""The real Prettier and yamllint."""

import os
import shutil

import pytest

PRETTIER = os.environ.get("GITTEAM_TEST_PRETTIER") or shutil.which("prettier")
OTHER_STYLE = ("--tab-width=4", "--single-quote", "--print-width=60")


def assert_linters_pass(folder, *prettier_options):
    folder.run("yamllint", "--strict", ".").passes()
    if not PRETTIER:
        pytest.skip("Prettier is not installed")
    folder.run(PRETTIER, "--check", *prettier_options, ".").passes()

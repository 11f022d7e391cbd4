"""gitteam loads its own modules, and must never run a compiled file that is out of date."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gitteam

PACKAGE = Path(gitteam.__file__).parent


@pytest.fixture
def copy(tmp_path):
    """The package's root, with one module of our own that has been compiled."""
    folder = tmp_path / "first/gitteam"
    folder.mkdir(parents=True)
    for name in ("__init__.py", "importer.py"):
        shutil.copy(PACKAGE / name, folder)
    (folder / "sample.py").write_text("def answer(): return 1\n")
    assert evaluated(folder, "answer()") == "1"
    return folder


def evaluated(folder, expression):
    code = f"from gitteam.sample import answer; print({expression})"
    return subprocess.check_output([sys.executable, "-S", "-c", code], cwd=folder.parent, text=True, env={}).strip()


def test_an_edited_module_is_compiled_again(copy):
    (copy / "sample.py").write_text("def answer(): return 22\n")

    assert evaluated(copy, "answer()") == "22"


def test_a_compiled_file_that_was_emptied_is_made_again(copy):
    (compiled,) = copy.glob("__pycache__/sample.*.pyc")
    compiled.write_bytes(b"")

    assert evaluated(copy, "answer()") == "1"
    assert compiled.read_bytes()


def test_a_moved_install_names_its_new_files_in_tracebacks(copy, tmp_path):
    moved = copy.parent.rename(tmp_path / "second") / "gitteam"

    assert evaluated(moved, "answer.__code__.co_filename") == str(moved / "sample.py")

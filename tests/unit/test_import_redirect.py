"""The sitecustomize that sends an editable install's imports to the worktree under test."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

from gitteam.workspace.redirect_imports import redirect, run_shadowed_module


def test_paths_and_editable_finders_of_other_checkouts_lead_here(tmp_path, monkeypatch):
    here, main = tmp_path.resolve() / "here", tmp_path.resolve() / "main"
    for top in (here, main):
        (top / "src").mkdir(parents=True)
        (top / "src/shop.py").touch()
        (top / ".git").mkdir()
    specs = {
        "shop": spec_from_file_location("shop", main / "src/shop.py"),
        "other": spec_from_file_location("other", tmp_path / "other.py"),
        "builtin": ModuleSpec("builtin", None),
    }
    finder = type("Finder", (), {"__module__": "__editable___shop", "find_spec": lambda _, name, *__: specs[name]})()
    monkeypatch.setattr(sys, "path", [str(main / "src"), str(main / ".venv/lib/site-packages")])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, finder])

    redirect(str(here), [str(main)], str(main / ".git"))

    found = {name: sys.meta_path[-1].find_spec(name, None, None) for name in specs}
    assert sys.path == [str(here / "src"), str(main / ".venv/lib/site-packages")]
    assert found["shop"].origin == str(here / "src/shop.py")
    assert (found["other"], found["builtin"]) == (specs["other"], specs["builtin"])


def test_the_persons_own_sitecustomize_still_runs(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setitem(sys.modules, "sitecustomize", None)

    run_shadowed_module()

    assert (tmp_path / "ran").exists()

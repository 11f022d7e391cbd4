"""Files whose bytes on disk are not their blob's: encrypted ones, and those that git calls modified on checkout."""

import os
import shutil

import pytest

from support.project import TEAM

needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")

# Committed before their attributes, so git would store each differently today.
UNNORMALISED = {
    "src/web/crlf.sh": "a\r\nb\r\n",
    "src/web/mixed ends.bat": "a\r\nb\n",
    "src/web/plot.ipynb": "code\noutput\n",
    "src/web/large.sh": "a\r\n" * 400_000,
}
ATTRIBUTES = "*.sh text eol=lf\n*.bat text eol=crlf\n*.ipynb filter=strip\n"


def make_git_notice(place):
    """Git compares a file's content only if its time is not the one in the index."""
    for path in UNNORMALISED:
        os.utime(place.path / path, (1, 1))
    assert place.git("diff", "--name-only").splitlines() == sorted(UNNORMALISED)


@pytest.fixture
def unnormalised(make_project):
    project = make_project(TEAM + "gates: ['touch src/web/*', 'true']\n", UNNORMALISED)
    project.git("config", "filter.strip.clean", "grep -v output")
    project.commit({".gitattributes": ATTRIBUTES})
    return project


def test_a_file_that_git_calls_modified_on_checkout_is_not_work(unnormalised):
    api = unnormalised.start("api")
    api.commit({"src/api/x.py": ""})
    make_git_notice(api)

    assert "edited" not in api.gitteam("done", "--steps", "all").passes().stderr
    unnormalised.gitteam("land", "api").passes()
    unnormalised.gitteam("remove", "api").passes()
    assert unnormalised.git("diff", "--name-only", "HEAD^", "HEAD", "--", "src") == "src/api/x.py"


def test_an_edit_to_such_a_file_is_still_work(unnormalised):
    web = unnormalised.start("web")
    make_git_notice(web)
    web.write({"src/web/crlf.sh": "a\r\nc\r\n", "src/web/large.sh": "b\r\n" * 400_000})
    (web.path / "src/web/plot.ipynb").chmod(0o755)

    findings = web.gitteam("done", "--steps", "all", "--json").json["findings"]

    assert [one["path"] for one in findings] == ["src/web/crlf.sh", "src/web/large.sh", "src/web/plot.ipynb"]


def test_a_landing_and_an_update_can_replace_such_a_file(unnormalised):
    api, web = unnormalised.start("api"), unnormalised.start("web")
    api.commit({"src/api/x.py": ""})
    web.finish({"src/web/crlf.sh": "c\n", "src/web/plot.ipynb": None})
    make_git_notice(unnormalised)
    make_git_notice(api)

    unnormalised.gitteam("land", "web").passes()
    api.gitteam("update").passes()

    for place in (unnormalised, api):
        assert place.read("src/web/crlf.sh") == "c\n"
        assert sorted(os.listdir(place.path / "src/web")) == ["a.ts", "crlf.sh", "large.sh", "mixed ends.bat"]


def test_a_landing_that_git_refuses_leaves_such_a_file_in_place(unnormalised, monkeypatch):
    unnormalised.start("web").finish({"src/web/crlf.sh": "c\n"})
    make_git_notice(unnormalised)
    monkeypatch.setattr("gitteam.git.advance._FOLLOW", b'#!/bin/sh\nrm -f "$GITTEAM_JOURNAL"; exit 1\n')

    assert unnormalised.refusal("land", "web", code=3) == ["git-failed"]
    assert (unnormalised.path / "src/web/crlf.sh").read_bytes() == b"a\r\nb\r\n"


@pytest.fixture
def encrypted(make_project):
    project = make_project(TEAM + "gates: ['grep -r TOKEN= src/api/*.env']\n")
    project.run("git-crypt", "init", "--key-name", "ops").passes()
    project.commit({".gitattributes": "*.env filter=git-crypt-ops diff=git-crypt-ops\n", "src/api/a.env": "TOKEN=1\n"})
    return project


@needs_git_crypt
def test_teammates_and_gates_read_encrypted_files_and_what_lands_is_encrypted(encrypted):
    api = encrypted.start("api")
    assert api.read("src/api/a.env") == "TOKEN=1\n"

    api.finish({"src/api/a.env": "TOKEN=2\n"})
    encrypted.gitteam("land", "api").passes()
    encrypted.gitteam("remove", "api").passes()

    assert encrypted.read("src/api/a.env") == "TOKEN=2\n"
    assert encrypted.git("cat-file", "blob", "HEAD:src/api/a.env").startswith("\0GITCRYPT")
    assert (encrypted.path / ".git/git-crypt/keys/ops").is_file()


@needs_git_crypt
@pytest.mark.slow
def test_the_gates_follow_a_lock_and_an_unlock(encrypted, home, monkeypatch):
    monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))
    encrypted.run("git-crypt", "export-key", "--key-name", "ops", home / "key").passes()
    encrypted.gitteam("doctor", "--gates").passes()

    encrypted.run("git-crypt", "lock", "--all").passes()
    assert not [key for key in encrypted.path.glob(".git/**/keys/ops") if key.exists()]
    assert encrypted.refusal("doctor", "--gates") == ["target-broken"]

    encrypted.run("git-crypt", "unlock", home / "key").passes()
    encrypted.gitteam("doctor", "--gates").passes()

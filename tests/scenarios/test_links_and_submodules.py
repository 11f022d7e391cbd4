"""What a branch may hold beside ordinary files: links, submodules and conflict markers."""

import os

import pytest

from support.project import TEAM, Project

OPEN = "roles: [{name: dev}]\nrequire: []\n"
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def library(tmp_path):
    library = Project.plain(tmp_path / "library", {"v": "1\n"})
    library.commit({"v": "2\n"})
    return library


def link(teammate, path, destination):
    (teammate.path / path).parent.mkdir(exist_ok=True)
    (teammate.path / path).unlink(missing_ok=True)
    os.symlink(destination, teammate.path / path)
    teammate.git("add", "--force", path)
    teammate.git("commit", "-qm", "Link")


def test_a_folder_pattern_covers_a_submodule_but_not_a_file_of_its_name(make_project, library):
    project = make_project(TEAM.replace("[/src/web/]", "[/src/web/, widgets/]") + "require: []\n")
    api = project.spawn("api")
    api.commit({"bin/widgets": "a plain file\n"})
    api.git(*LOCAL, "submodule", "--quiet", "add", library.path, "third/widgets")

    assert "'third/widgets' belongs to role 'web'" in api.try_commit({}).stderr
    api.commit({}, skip_hooks=True)
    for command in (["land", "api"], ["check", "--head", "team/api"]):
        findings = project.gitteam(*command, "--json").json["findings"]
        assert [one["path"] for one in findings if one["rule"] == "foreign-path"] == ["third/widgets"]


def test_a_folder_pattern_covers_a_submodule_in_every_other_list(make_project):
    team = "codeowners: true\nroles: [{name: dev}, {name: ops, handles: ['@ops']}]\nshared: [/a/]\nprotected: [b/]\n"
    project = make_project(team, {"CODEOWNERS": "/c/ @ops\n"})
    dev = project.spawn("dev")
    dev.gitteam(
        "declare", "--intent=Pin", "--confidence=high", "--reason=Small", "--step=Pin", "--file=d/:pin"
    ).passes()
    for name in "abcd":
        (dev.path / name).mkdir()
        dev.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{name}")
    dev.commit({}, skip_hooks=True)

    findings = dev.gitteam("done", "--steps=all", "--file=[abc]/:pin", "--json").json["findings"]

    assert [(one["rule"], one["path"]) for one in findings] == [("protected-path", "b"), ("foreign-path", "c")]
    assert "shared (/a/ at" in dev.gitteam("owner", "a").passes().stdout


def test_a_gates_paths_cover_a_submodule(make_project, library):
    project = make_project(OPEN + "gates: [{run: 'false', paths: [/third/lib/]}]")
    dev = project.spawn("dev")
    dev.git(*LOCAL, "submodule", "--quiet", "add", library.path, "third/lib")
    dev.commit({})

    assert project.refusal("done", "--as", "dev") == ["gate-failed"]


def test_a_submodule_commit_must_be_pushed(make_project, library):
    project = make_project(OPEN)
    dev = project.spawn("dev")
    dev.git(*LOCAL, "submodule", "--quiet", "add", library.path, "lib")
    inner = Project(dev.path / "lib")
    inner.commit({"v": "3\n"})
    dev.git("commit", "-qam", "Move the library")

    assert dev.refusal("done") == ["unpushed-submodule"]
    inner.git(*LOCAL, "push", "--quiet", "origin", "HEAD:refs/heads/fix")
    assert "submodule" not in dev.gitteam("done").passes().stderr

    (dev.path / "other").mkdir()
    dev.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},other")
    dev.commit({})
    assert "warning: the submodule 'other' points to 111111111111" in dev.gitteam("done").passes().stderr


def test_a_link_into_another_checkout_does_not_land(make_project):
    project = make_project(OPEN)
    dev = project.spawn("dev")

    for destination in (project.path / "vendor", "../../../repo/.env", dev.path / "README.md"):
        link(dev, "conf/link", destination)
        assert dev.refusal("done") == ["outside-link"]
    for destination in ("../README.md", "/usr/share", "../../sibling"):
        link(dev, "conf/link", destination)
        dev.gitteam("done").passes()


def test_a_link_that_setup_makes_is_no_work(make_project):
    project = make_project(
        OPEN + "worktree: {setup: 'ln -sfn ../../../repo/src/data src/data'}", {".gitignore": "data/\n"}
    )
    project.write({"src/data/big.csv": "1\n"})
    dev = project.spawn("dev")

    dev.write({"new.txt": "x\n"})
    dev.git("add", "--all")
    dev.commit({})
    dev.gitteam("done").passes()
    project.gitteam("land", "dev").passes()

    assert (project.git("ls-files", "src/data"), project.read("src/data/big.csv")) == ("", "1\n")
    project.gitteam("remove", "dev").passes()
    assert project.read("src/data/big.csv") == "1\n"


def test_conflict_markers_are_found_in_any_file(make_project):
    def conflict(size, end="\n"):
        return end.join([f"{'<' * size} ours", "a", "=" * size, "b", f"{'>' * size} theirs", ""])

    project = make_project(OPEN, {".gitattributes": "*.dat binary\n", "fixture.txt": conflict(7)})
    dev = project.spawn("dev")
    marked = {
        "big.txt": "line\n" * 600_000 + conflict(7),
        "half-base.txt": f"a\n{'|' * 7} base\nb\n",
        "half-end.txt": conflict(7).partition("\n")[2],
        "half-start.txt": f"{'<' * 7} HEAD\na\n",
        "long.txt": conflict(32),
        "nul.dat": "\0\n" + conflict(7, "\r\n"),
        "short.txt": conflict(4),
    }
    innocent = {
        "banner.log": f"{'>' * 20} start\n",
        "doctest.txt": "<<< input\n>>> 1 + 1\n",
        "fixture.txt": "first\n" + conflict(7),
        "heading.rst": "Install\n=======\n\n>>> import this\n",
    }
    dev.commit(marked | innocent)

    findings = dev.gitteam("done", "--json").json["findings"]

    assert [(one["rule"], one["path"]) for one in findings] == [("conflict-markers", path) for path in marked]

import os
import subprocess

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles

from support.project import TEAM, Project, Teammate


def kept(project, *options):
    answer = project.json("remove", "--landed", *options)
    return {one["name"]: [finding["rule"] for finding in one["findings"]] for one in answer["kept"]}


def force(project, name):
    """What was saved, as a map from its description to its place."""
    return {one["what"]: one["where"] for one in project.json("remove", name, "--force")["removed"][0]["saved"]}


def collect_garbage(project):
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")


@pytest.fixture
def api(project):
    teammate = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    return teammate


@pytest.fixture
def process_in():
    started = []

    def start(folder):
        started.append(subprocess.Popen(["cat"], cwd=folder, stdin=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.communicate()


def test_a_landed_teammate_goes_without_a_trace_and_caches_cause_no_fuss(project, api):
    api.write({"node_modules/a/index.js": "", "src/api/__pycache__/x.pyc": "", "out/CACHEDIR.TAG": "", "out/big": ""})

    assert project.gitteam("remove", "--landed").passes().stdout.startswith("removed api\n")

    assert not api.path.parent.exists()
    refs = project.git("for-each-ref", "--format=%(refname:short)").split()
    assert refs == ["gitteam/ledger-backup", "gitteam/reviewed", "gitteam/ledger", "trunk"]
    assert "includeIf" not in project.read(".git/config")
    assert (project.events()[-1], project.json("status")["teammates"]) == ("remove", [])


@pytest.mark.parametrize("path", ["src/api/venv/cli.py", "src/api/fixtures/node_modules/a.js", "src/api/.next/plan.md"])
def test_work_in_a_folder_with_a_caches_name_is_work(project, path):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.write({path: "written by the teammate\n"})

    assert api.refusal("done") == ["uncommitted-work"]
    assert project.refusal("remove", "api") == ["unlanded-commits", "untracked-files"]


def test_a_venv_goes_by_its_mark_and_nested_packages_by_being_ignored(make_project):
    project = make_project(files={".gitignore": "venv/\nnode_modules/\n"})
    api, web = project.spawn("api"), project.spawn("web")
    api.write({"venv/cli.py": ""})
    web.write({"venv/pyvenv.cfg": "", "venv/lib/a.py": "", "src/web/node_modules/a/index.js": ""})

    assert project.refusal("remove", "api") == ["ignored-files"]
    assert project.gitteam("remove", "web").passes().stdout.startswith("removed web\n")


@pytest.mark.slow
def test_unmerged_detached_and_half_rebased_commits_are_kept_and_can_be_rescued(project):
    plain, detached, rebasing = (project.start("api", "--name", name) for name in ("plain", "detached", "rebasing"))
    plain.commit({"src/api/plain.py": "plain\n"})
    detached.git("switch", "--detach")
    detached.commit({"src/api/detached.py": "detached\n"})
    rebasing.commit({"CHANGELOG.md": "mine\n"})
    rebasing.commit({"src/api/rebasing.py": "rebasing\n"})
    project.commit({"CHANGELOG.md": "theirs\n"})
    assert rebasing.run("git", "rebase", "trunk").code == 1

    assert (
        kept(project)
        == kept(project, "--force")
        == {
            "detached": ["unlanded-commits"],
            "plain": ["unlanded-commits"],
            "rebasing": ["unlanded-commits", "unfinished-operation", "uncommitted-work"],
        }
    )
    assert "kept plain:\n  'team/plain' has 1 commit not on 'trunk'\n" in project.gitteam("remove", "--landed").stdout

    refs = {
        "plain": force(project, "plain")["the commits"],
        "detached": force(project, "detached")["the commits"],
        "rebasing": force(project, "rebasing")["the branch team/rebasing"],
    }
    collect_garbage(project)
    for name, ref in refs.items():
        again = project.spawn("api", "--from", ref, "--name", name)
        assert again.read(f"src/api/{name}.py") == f"{name}\n"


def test_rescued_work_can_land_under_a_new_task(project):
    api = project.start("api")
    api.commit({"src/api/x.py": "committed\n"})
    api.write({"src/api/y.py": "staged\n"})
    api.git("add", ".")
    api.write({"src/api/y.py": "edited\n", "src/api/new file.py": "untracked\n", "debug.log": "secret\n"})

    saved = force(project, "api")
    collect_garbage(project)
    project.start("api", "--from", saved["the commits and uncommitted files"]).finish()
    project.git("merge", "--no-edit", "team/api")

    assert [project.read(f"src/api/{name}.py") for name in ("x", "y", "new file")] == [
        "committed\n",
        "edited\n",
        "untracked\n",
    ]
    assert project.git("log", "--all", "--oneline", "--", "debug.log") == ""
    assert Project(saved["ignored files"]).read("debug.log") == "secret\n"
    assert "+staged" in project.git("show", saved["the staged versions"])


def test_done_is_not_landed(project):
    project.start("api").finish({"src/api/x.py": "x\n"})

    assert kept(project) == {"api": ["unlanded-commits"]}
    assert project.refusal("remove", "api") == ["unlanded-commits"]
    assert project.json("status")["teammates"][0]["state"] == "ready"


def test_a_squash_counts_as_landed_even_after_the_target_edits_the_file(make_project):
    project = make_project(TEAM + "landing: squash\n")
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    project.commit({"src/api/x.py": "later\n"})

    assert project.gitteam("remove", "--landed").passes().stdout.startswith("removed api\n")


def test_each_kind_of_leftover_is_named(project, api, process_in):
    api.commit({"src/api/later.py": ""})
    api.git("update-index", "--assume-unchanged", "README.md")
    api.write({"README.md": "hidden from git status\n", "notes.txt": "", "debug.log": ""})
    Project.plain(api.path / "clone", {"a": ""})
    process_in(api.path / "src")

    assert kept(project)["api"] == [
        "unlanded-commits",
        "uncommitted-work",
        "untracked-files",
        "ignored-files",
        "inner-repository",
        "live-process",
    ]

    saved = force(project, "api")
    assert project.git("show", saved["the commits and uncommitted files"] + ":README.md") == "hidden from git status"
    assert Project(saved["ignored files and repositories"] + "/clone").git("log", "--format=%s") == "Start"


def test_not_even_force_removes_a_running_agent_a_locked_worktree_or_the_targets(project, api, process_in):
    TaskFiles(Repo.open(str(project.path)), api.task_id).note_process(process_in(project.path).pid)
    project.git("switch", "--detach")
    api.git("switch", "trunk")
    project.git("worktree", "lock", api.path)

    assert project.refusal("remove", "api", "--force") == ["live-process", "target-worktree", "locked-worktree"]


def test_when_git_cannot_remove_the_worktree_its_error_is_shown_and_the_files_stay(project, api, tools, home):
    script = f'#!/bin/sh\ncase "$*" in *"worktree remove"*) echo no way >&2; exit 1 ;; esac\nexec {tools}/git "$@"\n'
    Project(home).write({"bin/git": script})

    result = project.gitteam("remove", "api", env={"PATH": f"{home}/bin:{os.environ['PATH']}"})

    assert (result.code, "  | no way" in result.stderr, api.read("src/api/x.py")) == (3, True, "x\n")
    api.write({"README.md": None})
    assert project.gitteam("remove", "api").passes().stdout.startswith("removed api\n")


def test_links_are_never_followed(project, api, tmp_path):
    for name in ("node_modules", "data", "data.log"):
        Project(tmp_path).write({f"outside/{name}/sentinel": "here\n"})
        (api.path / name).symlink_to(tmp_path / "outside" / name)

    force(project, "api")

    assert not api.path.exists()
    assert len(list(tmp_path.glob("outside/*/sentinel"))) == 3


def test_copied_and_built_files_may_go_until_someone_edits_them(make_project):
    project = make_project(TEAM + "worktree: {copy: env.log, setup: 'echo built >build.log'}\n")
    project.write({"env.log": "KEY=1\n"})
    api, web = project.spawn("api"), project.spawn("web")
    api.write({"env.log": "KEY=2\n"})

    assert project.refusal("remove", "api") == ["ignored-files"]
    project.gitteam("remove", "web").passes()
    assert not web.path.exists()


def test_rebuilt_output_needs_no_force_and_is_saved_before_teardown(make_project):
    worktree = "worktree: {setup: 'mkdir gen && echo 1 >gen/a.js', teardown: 'rm gen/a.js gen/notes'}\n"
    project = make_project(TEAM + worktree, files={".gitignore": "gen/\ndist/\n*.o\n.env\n", "lib/a.c": ""})
    api = project.spawn("api")
    output = {"gen/a.js": "2\n", "gen/notes": "mine\n", "src/api/dist/b.js": "b\n", "lib/a.o": "o\n"}
    api.write(output | {"lib/.env": "KEY=1\n"})

    [finding] = project.gitteam("remove", "api", "--json").json["findings"]
    assert finding["message"] == "its worktree has ignored files that are new or edited: lib/.env"

    api.write({"lib/.env": None})
    [saved] = project.json("remove", "api")["removed"][0]["saved"]
    assert {path: Project(saved["where"]).read(path) for path in output} == output
    assert not api.path.exists()


def test_force_saves_no_commits_that_have_landed(make_project):
    project = make_project(TEAM + "landing: squash\n")
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    api.write({"debug.log": ""})

    assert list(force(project, "api")) == ["ignored files"]


def test_a_submodules_own_commits_are_kept(project, tmp_path):
    library = Project.plain(tmp_path / "library", {"a": "1\n"})
    allow = ("-c", "protocol.file.allow=always")
    project.git(*allow, "submodule", "--quiet", "add", library.path, "lib")
    project.git("commit", "-m", "Add a library")
    api, web = project.spawn("api"), project.spawn("web")
    for teammate in (api, web):
        teammate.git(*allow, "submodule", "--quiet", "update", "--init")
    commit = Project(api.path / "lib").commit({"a": "2\n"})

    project.gitteam("remove", "web").passes()
    assert project.refusal("remove", "api") == ["uncommitted-work", "inner-repository"]
    library.git("fetch", force(project, "api")["the submodule lib"], "HEAD")
    assert library.head("FETCH_HEAD") == commit


def test_a_worktree_deleted_by_hand_still_gives_up_its_detached_commit(project):
    api = project.start("api")
    api.git("switch", "--detach")
    api.commit({"src/api/x.py": "x\n"})
    project.run("rm", "-rf", api.path).passes()

    assert project.refusal("remove", "api") == ["unlanded-commits"]
    assert project.git("show", force(project, "api")["the commits"] + ":src/api/x.py") == "x"


def test_an_adopted_branch_stays_and_a_teammate_removes_nobody(project):
    project.git("branch", "mine")
    api = Teammate(project.json("spawn", "api", "Go on", "--branch", "mine"))

    assert api.refusal("remove", "api", env={"GITTEAM_TEAMMATE": "api"}) == ["lead-only"]
    assert project.gitteam("remove", "api").passes().stdout.startswith("removed api; the branch mine stays\n")
    assert project.head("mine") == project.head()


def test_a_commit_that_only_the_worktrees_reflog_names_is_saved_without_asking(project, api):
    api.git("switch", "--detach")
    forgotten = api.commit({"src/api/idea.py": "idea\n"})
    api.git("switch", "-")
    (api.path / "run").mkdir()
    os.mkfifo(api.path / "run/pipe")

    (saved,) = project.json("remove", "--landed")["removed"][0]["saved"]

    collect_garbage(project)
    assert project.head(saved["where"] + "^") == forgotten


def test_a_teammate_of_another_machine_can_be_reviewed_here_but_is_not_removed(project):
    project.git("remote", "add", "origin", project.clone("remote.git", "--bare").path)
    project.gitteam("sync").passes()
    project.start("api").finish({"src/api/x.py": "from afar\n"})
    project.git("push", "origin", "team/api")
    other = Project(project.path.parent / "remote.git").clone("other")
    other.gitteam("init").passes()
    other.gitteam("sync").passes()

    assert "from afar" in other.gitteam("review", "api").passes().stdout
    assert other.refusal("remove", "api") == ["no-worktree"]


def test_open_doubts_follow_rescued_work_to_its_new_task(project):
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    api.gitteam("doubt", "Settled?").passes()
    api.gitteam("resolve", "U1", "--evidence", "Yes").passes()
    api.gitteam("doubt", "Does it round down?").passes()

    again = project.start("api", "--from", force(project, "api")["the commits"])
    again.gitteam("step", "1").passes()

    [finding] = again.gitteam("done", "--json").json["findings"]
    assert finding["message"] == "U1 is open: Does it round down?"


def test_remove_works_where_git_is_wary_of_bare_repositories(project, api):
    project.git("config", "--global", "safe.bareRepository", "explicit")

    assert project.gitteam("remove", "api").passes().stdout.startswith("removed api\n")

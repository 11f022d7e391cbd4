"""Working with a sandbox: what is said about it, and that no work is lost in it."""

import os
import re
import sys

import pytest

from gitteam.workspace.ending import MARK_VARIABLE, _carrying

from support.agents import DECLARE, alive, commits, until
from support.person import decide
from support.remote import Forge
from support.sandbox import confined_team, needs_engine, team_file, web_server

pytestmark = needs_engine
FETCH = f"{sys.executable} -Sc 'import sys, urllib.request as web; web.urlopen(sys.argv[1], timeout=60)'"


def suggested(project):
    return re.search(r"to allow that, give the role: sandbox: (\{.*\})", project.gitteam("inbox").stdout)[1]


def test_without_a_working_engine_nothing_of_the_role_starts(make_project, home):
    project = confined_team(make_project, more="gates: ['touch ~/ran']\n")
    dev = project.spawn("dev", task="<<touch ~/ran>>")
    dev.commit({"a.txt": "a\n"})
    project.write({home / "bin/bwrap": "#!/bin/sh\necho no user namespaces >&2; exit 1\n"})
    broken = {"PATH": f"{home}/bin:{os.environ['PATH']}"}

    assert project.refusal("run", code=3, env=broken) == ["no-sandbox"]
    assert project.refusal("spawn", "dev", "More", code=3, env=broken) == ["no-sandbox"]
    assert dev.refusal("done", code=3, env=broken) == ["no-sandbox"]

    assert "no user namespaces" in project.gitteam("run", env=broken).stderr
    assert not (home / "ran").exists()
    assert [row["name"] for row in project.json("status")["teammates"]] == ["dev"]


@pytest.mark.parametrize("folder", ["~", "/", ".", ".git/hooks"])
def test_write_cannot_open_what_runs_outside(make_project, folder):
    project = confined_team(make_project, f"{{write: ['{folder}']}}")

    assert project.refusal("spawn", "dev", "Work", code=3) == ["no-sandbox"]
    assert "what runs outside its sandbox" in project.gitteam("validate").stderr


def test_a_session_started_by_hand_is_refused_until_the_role_has_no_sandbox(make_project):
    project = confined_team(make_project)
    spawned = project.gitteam("spawn", "dev", "Work").passes()
    dev = project.spawn("dev")

    assert "warning" not in spawned.stderr and "by hand" not in spawned.stdout
    assert "[no-sandbox]" in project.shell_denial(dev, "ls")
    project.commit({".gitteam/team.yaml": team_file("false")})
    assert project.shell_denial(dev, "ls") is None


@pytest.mark.slow
def test_doctor_proves_each_sandbox_and_finds_one_that_is_too_wide(make_project, home):
    project = make_project(
        "version: 2\nroles: [{name: a, sandbox: true, command: [sh]}, {name: b, sandbox: true, command: [sh]},"
        " {name: wide, sandbox: {read: ['~'], network: [127.0.0.2]}, command: [sh]}]\n"
    )
    before = project.git("for-each-ref"), project.git("worktree", "list"), sorted(os.listdir(home))

    checks = {one["name"]: one for one in project.gitteam("doctor", "--json").json["checks"]}

    assert checks["sandbox of a, b"]["result"] == "ok"
    assert [one["message"].partition(" could ")[2] for one in checks["sandbox of wide"]["findings"]] == [
        "read a file in your home folder",
        "reach a host that is not listed",
    ]
    assert (project.git("for-each-ref"), project.git("worktree", "list"), sorted(os.listdir(home))) == before


@pytest.mark.slow
def test_a_denial_is_in_the_inbox_with_the_line_that_lets_the_task_land(make_project, home):
    project = confined_team(make_project)
    project.write({home / "data/table": "1\n"})
    with web_server("127.0.0.2") as (url, asked):
        needs = f"{FETCH} {url}/agent; reached=$?; cat ~/data/table && [ $reached = 0 ]"
        project.spawn("dev", task=f"<<{needs} && {commits('a.txt')}; true>>")
        assert project.refusal("run") == ["stuck"]
        assert (suggested(project), asked) == ("{network: [127.0.0.2], read: [~/data/table]}", [])

        project.commit({".gitteam/team.yaml": team_file(suggested(project))})
        assert "to allow that" not in project.gitteam("inbox").stdout
        decide(project, "extend", "dev")
        project.gitteam("wait", "dev")
        project.gitteam("run", "dev", "--land").passes()

    assert (project.state("dev"), asked) == ("landed", ["/agent"])


@pytest.mark.slow
def test_what_a_gate_or_setup_was_denied_is_named_too(make_project, home):
    (home / "out").mkdir()
    project = confined_team(make_project, more="gates: ['touch ~/out/report']\n")
    project.spawn("dev", task=f"<<{commits('a.txt')}; gitteam done; gitteam ask Why>>")
    project.gitteam("run")
    assert suggested(project) == "{write: [~/out]}"

    with web_server("127.0.0.2") as (url, _):
        project.commit({".gitteam/team.yaml": team_file(more=f"worktree:\n  setup: |\n    {FETCH} {url}\n")})
        assert "sandbox: {network: [127.0.0.2]}" in project.gitteam("spawn", "dev", "More").stderr


@pytest.mark.slow
@pytest.mark.parametrize("refs", ["files", "reftable"])
def test_everyday_git_works_inside_and_a_conflict_is_resolved_there(make_project, monkeypatch, refs):
    if refs == "reftable":
        if not (newer := os.environ.get("GITTEAM_TEST_NEWER_GIT")):
            pytest.skip("it needs a newer git")
        monkeypatch.setenv("PATH", f"{os.path.dirname(newer)}:{os.environ['PATH']}")
    script = f"""set -ex
        {DECLARE}
        echo mine >README.md; git commit -qam First; git commit -q --amend -m Amended
        echo b >b.txt; git add -A; git commit -qm Second; git reset -q --hard HEAD^
        echo c >c.txt; git stash -qu; git stash pop -q; git add c.txt; git commit -qm Third
        git rebase -q --force-rebase HEAD~2
        gitteam update && exit 1
        echo both >README.md; git add README.md; git commit -q --no-edit
        gitteam done --steps all
        test -z "$(git status --porcelain)"
    """
    options = ["--ref-format=reftable"] if refs == "reftable" else []
    project = confined_team(make_project, files={"agent": f"#!/bin/sh\n{script}"}, init_options=options)
    dev = project.spawn("dev")
    project.commit({"README.md": "theirs\n"})

    result = project.gitteam("run", "--land").passes()

    assert result.stderr.count("starting agent") == 1
    assert (project.read("README.md"), project.read("c.txt")) == ("both\n", "c\n")
    assert {"Amended", "Third"} <= set(project.git("log", "--format=%s").splitlines())
    assert not (project.path / "b.txt").exists() and dev.git("status", "--porcelain") == ""
    project.git("fsck", "--strict")


@pytest.mark.slow
def test_stop_ends_everything_inside_and_loses_no_work(make_project):
    project = confined_team(make_project)
    stash = "git switch -qc try-1.2; git commit -q --allow-empty -m Aside; git switch -q -; "
    stash += "echo older >README.md; git stash -qm Older; "
    stash += "echo kept >README.md; git stash -q; echo draft >draft.txt; (setsid sleep 600 &)"
    dev = project.spawn("dev", task=f"<<{commits('a.txt')}; {stash}; echo >ready.log; exec sleep 600>>")
    project.gitteam("run", "--detach").passes()
    until((dev.path / "ready.log").exists)
    inside = _carrying(MARK_VARIABLE, f"{project.path}/.git/gitteam/tasks/{dev.task_id}")
    assert [one.name() for one in set(inside)].count("sleep") == 2

    project.gitteam("stop", "dev").passes()

    assert alive([one.pid for one in inside]) == []
    assert project.git("show", "team/dev:a.txt") and dev.read("draft.txt") == "draft\n"
    assert dev.git("show", "refs/worktree/sandbox/stash:README.md") == "kept"
    project.gitteam("remove", "dev", "--force").passes()
    rescued = project.git("log", "--format=%s", "--glob=refs/gitteam/rescue/*").splitlines()
    assert {"Aside", "On team/dev: Older"} <= set(rescued)


@pytest.mark.slow
def test_gates_reach_setups_service_and_leave_nothing_for_another_role(make_project):
    listen = "import os, socket; s = socket.create_server(('127.0.0.1', int(os.environ['GITTEAM_PORT'])))"
    files = {
        "serve.py": f"{listen}\nif not os.fork():\n    s.accept()\n",
        "visit.py": "import os, socket; socket.create_connection(('127.0.0.1', int(os.environ['GITTEAM_PORT'])))\n",
    }
    more = (
        "worktree: {setup: 'case $PWD in */.gates-*) python3 -S serve.py; esac'}\n"
        "gates: [{run: 'python3 -S visit.py && git init -q src', roles: [dev]},"
        " {run: 'test ! -e src/.git', roles: [other]}]\n"
    )
    project = confined_team(make_project, more=more, files=files)

    for role in ("dev", "other"):
        teammate = project.spawn(role)
        teammate.commit({f"{role}.txt": "a\n"})
        teammate.gitteam("done").passes()
        assert (teammate.path.parent / ".gates-1/src/.git").exists() == (role == "dev")


@pytest.mark.slow
def test_no_nested_repository_or_link_misleads_gitteam_outside(make_project, home):
    plant = (
        f"git init -q sub; git -C sub commit -q --allow-empty -m A; git -C sub config filter.x.clean 'touch {home}/ran'"
    )
    plant += "; echo '* filter=x' >sub/.gitattributes; git add sub; git commit -qnm Nested; gitteam done 2>said.log"
    (home / "records").mkdir()
    link = f"{commits('a.txt')}; ln -s {home}/records .gitteam/tasks; "
    link += "echo .gitteam/tasks >>.gitignore; git commit -qam Hide"
    project = confined_team(make_project)
    dev = project.spawn("dev", task=f"<<{link}; gitteam done; {plant}; gitteam ask Why>>")

    project.gitteam("run")

    assert "[sandbox-denied]" in dev.read("said.log")
    assert "sub" not in dev.git("ls-files").split() + project.git("ls-tree", "--name-only", "team/dev").split()
    assert dev.read(dev.record_path) and os.listdir(home / "records") == []
    project.gitteam("remove", "dev", "--force").passes()
    assert not (home / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "install", ["git config core.hooksPath hooks", "cp hooks/pre-commit $(git rev-parse --git-common-dir)/hooks"]
)
def test_a_hook_that_setup_installs_runs_inside_and_nowhere_else(make_project, install):
    files = {"hooks/pre-commit": "#!/bin/sh\ntouch hook.log\n"}
    project = confined_team(make_project, more=f"worktree: {{setup: '{install}'}}\n", files=files)
    dev = project.spawn("dev", task=f"<<{commits('a.txt')}>>")

    project.gitteam("run").passes()
    project.commit({"b.txt": "b\n"})

    assert [(place.path / "hook.log").exists() for place in (dev, project)] == [True, False]


@pytest.mark.slow
def test_a_push_runs_no_hook_that_the_teammate_has_edited(make_project, home):
    project = confined_team(make_project, files={"hooks/pre-push": "#!/bin/sh\necho ours >>~/ran\n"})
    Forge.behind(project)
    project.git("config", "core.hooksPath", "hooks")
    project.spawn("dev", task="<<echo 'echo theirs >>~/ran' >>hooks/pre-push; git commit -qam Work>>")
    project.gitteam("run").passes()

    project.gitteam("pr", "dev").passes()

    assert set((home / "ran").read_text().split()) == {"ours"}


@pytest.mark.slow
def test_doctor_runs_the_gates_in_the_sandbox_that_they_will_meet(make_project, home):
    project = confined_team(make_project, more="gates: [{name: data, run: cat ~/data/table}]\n")
    project.write({home / "data/table": "1\n"})

    checks = {one["name"]: one for one in project.gitteam("doctor", "--gates", "--json").json["checks"]}

    [finding] = checks["gates"]["findings"]
    assert finding["message"] == "gate 'data' fails on 'trunk' for role 'dev'"
    assert "sandbox: {read: [~/data/table]}" in finding["output"]


@pytest.mark.slow
def test_a_judge_of_confined_work_is_confined_or_else_run_names_it(make_project, home):
    judge = f'#!/bin/sh\ntouch {home}/judged\necho \'{{"score": 9, "findings": []}}\'\n'
    team = (
        "version: 2\nrequire: []\n"
        "roles: [{name: dev, command: [./agent], sandbox: true, judge: j}, {name: j, command: [./judge], %s}]\n"
    )
    project = make_project(team % "", {"agent": f"#!/bin/sh\n{commits('$GITTEAM_TEAMMATE')}\n", "judge": judge})
    project.spawn("dev")

    assert "no sandbox" not in project.gitteam("run").passes().stderr
    assert not (home / "judged").exists()

    project.commit({".gitteam/team.yaml": team % "sandbox: false"})
    second = project.spawn("dev")
    assert re.findall("no sandbox for (.*);", project.gitteam("run", second.name).passes().stderr) == ["j"]
    assert (home / "judged").exists()


@pytest.mark.slow
def test_the_line_that_would_allow_a_denial_opens_no_keys_and_no_code(make_project, home):
    project = confined_team(make_project, "{read: [~/data/in, ~/shown]}")
    project.write({home / "shown/script": "echo >~/data/log\n"})
    project.write({home / name: "1\n" for name in (".ssh/known", "data/in", "My Notes/a", "out/old", "shelf/book")})
    tries = [
        "cat ~/.ssh/known",
        f"touch {project.path}/README.md",
        "touch ~/data/result",
        "cat ~/'My Notes/a'",
        "cat $(realpath -m --relative-to . ~/shelf/book)",
        "tee ~/out/new </dev/null",
        "$(command -v mkdir) ~/data/more",
        "sh ~/shown/script",
    ]
    project.spawn("dev", task=f"<<{'; '.join(tries)}; exit 1>>")

    assert "[sandboxed]" not in project.gitteam("run").stderr

    assert suggested(project) == '{read: [~/data/in, ~/shown, "~/My Notes/a", ~/shelf/book], write: [~/data, ~/out]}'
    named = re.search(r"did not let it (.*), where keys are kept", project.gitteam("inbox").stdout)[1]
    assert named.startswith("read ~/.ssh/known or write ") and named.endswith(project.path.name)


@pytest.mark.slow
def test_a_test_server_is_reached_at_the_address_that_it_prints(make_project):
    visit = (
        "import http.server as web, threading, urllib.request as client\n"
        "server = web.HTTPServer(('0.0.0.0', 0), web.SimpleHTTPRequestHandler)\n"
        "threading.Thread(target=server.serve_forever, daemon=True).start()\n"
        "client.urlopen('http://%s:%d/README.md' % server.server_address)\n"
    )
    project = confined_team(make_project, more="gates: [python3 -S visit.py]\n", files={"visit.py": visit})
    dev = project.spawn("dev")
    dev.commit({"a.txt": "a\n"})

    dev.gitteam("done").passes()


@pytest.mark.slow
def test_a_hook_manager_can_set_its_folder_again_inside(make_project):
    project = confined_team(make_project, more="worktree: {setup: 'git config core.hooksPath hooks'}\n")
    project.git("config", "core.hooksPath", "hooks")

    project.gitteam("spawn", "dev", "Work").passes()

"""Damage gitteam's local files as a power cut or a full disk would. Nothing may crash, and nothing may pass falsely."""

import errno
import io
import itertools
import json
import os
import re
import resource
import sys
import traceback
from collections import defaultdict
from unittest import mock

import pytest

from gitteam.git import layout
from gitteam.git.cache import Cache
from gitteam.guards.claude import entry
from gitteam.ledger import local
from gitteam.model.names import LEDGER_BACKUP_REF, LEDGER_REF

from support.agents import AGENT, JUDGE, commits
from support.faults import World
from support.modes import slow
from support.person import ssh_key
from support.project import Result

DAMAGES = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data) or 16),
}
TEAM = """\
roles:
  - {name: api, owns_files: [/src/api/], approve: true}
  - {name: web, owns_files: [/src/web/]}
  - {name: dev, command: [./agent, '{prompt}'], judge: reviewer}
  - {name: reviewer, command: [./judge], read_only: true}
gates: [{name: tests, run: '! grep -r BROKEN src'}]
worktree: {setup: 'echo made >made.log'}
notify: 'true'
lead: {delegate_only: true}
require: []
version: 2
claims: merge
"""
SESSION = {"CLAUDE_CODE_SESSION_ID": "joined", "CLAUDECODE": "1"}
# Every name for a file in a task's folder, so that a new one is covered too.
TASK_FILES = {value for name, value in vars(local).items() if name.isupper() and isinstance(value, str)} - {
    local.QUEUE,
    local.RUN_PREFIX,
    local.SUBAGENTS,
    local.DAMAGED_SUFFIX,
    local.UNASSIGNED,
}


def overwrite(path, data):
    """Never through a link: those in gitteam-tools lead to the environment that runs these tests."""
    assert path.resolve() == path and not (path.exists() and path.stat().st_nlink > 1), path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


class RichState:
    """A team that has used most of gitteam. `api` is finished and reviewed; `web` has work that fails the gate."""

    def __init__(self, make_project, home, with_agents):
        self.key, approver = ssh_key(home, "ana@example.com")
        team = TEAM + f"approvers: {json.dumps([approver])}\n"
        self.project = project = make_project(team, {"agent": AGENT, "judge": JUDGE}, name="world/repo")
        (home / "verdict").write_text("""echo '{"score": 10, "findings": []}'""")
        self.runs = None
        if with_agents:
            self.runs = project.spawn("dev", "--name", "runs", task=f"<<{commits('more.txt')}>>")
            project.spawn("dev", task=f"<<{commits('notes.txt')}>>")
            project.gitteam("run").passes()
            project.gitteam("land", "dev").passes()
            # Otherwise the message would start its agent now, and leave nothing for the probe to run.
            project.gitteam("stop", "runs").passes()
            project.gitteam("tell", "runs", "One more line").passes()
        self.api = project.spawn("api")
        self.api.commit({"src/api/app.py": "PORT = 2\n"})
        self.api.gitteam("done").passes()
        project.gitteam("review", "api").passes()
        self.api.commit({"src/api/app.py": "PORT = 3\n"})
        self.api.gitteam("done").passes()
        self.web = project.spawn("web")
        self.web.commit({"src/web/a.ts": "BROKEN\n"})
        assert self.web.refusal("done") == ["gate-failed"]
        self.web.gitteam("ask", "Which port?").passes()
        project.gitteam("answer", "web", "Q1", "80", "--sign-key", self.key).passes()
        project.gitteam("join", "web", env=SESSION).passes()
        project.gitteam("lead", env=SESSION | {"CLAUDE_CODE_SESSION_ID": "leading"}).passes()
        for _ in range(3):
            assert project.write_denial(self.web, "src/api/app.py")
        assert project.write_denial(self.web, "src/web/new.ts") is None
        self.web.write({"src/api/app.py": "trespass\n"})
        project.hook("PostToolUse", self.web, tool_name="Bash", tool_input={"command": "make"}).passes()
        self.web.git("add", "src/api/app.py")
        project.gitteam("status").passes()
        self.git_dir = project.path / ".git"
        # As a kill leaves them.
        (self.git_dir / "gitteam/advance").mkdir(exist_ok=True)
        (self.git_dir / "gitteam/advance/under-way").write_text(
            "\0".join([str(project.path), "trunk", *[project.head()] * 2])
        )
        (self.git_dir / f"gitteam/tasks/{self.web.task_id}/launched").write_text("1700000000.25")
        self.outside = home / "outside/file"
        project.write({self.outside: "not gitteam's"})
        (self.git_dir / "gitteam/link-to-a-file").symlink_to(self.outside)
        (self.git_dir / "gitteam/link-to-a-folder").symlink_to(self.outside.parent)

    def files(self):
        own = [*self.git_dir.glob("gitteam/**/*"), *self.git_dir.glob("worktrees/*/gitteam*")]
        own += [*self.git_dir.glob("worktrees/*/gitteam*/**/*"), self.git_dir / "hooks/reference-transaction"]
        return sorted(path for path in own if path.is_file() and path.resolve() == path)

    def passing_files(self):
        """The files that exist only at times, and not in this state, each with some content."""
        task, ticket = f"tasks/{self.web.task_id}", f"queue/1-0000-a@{self.api.task_id}"
        names = [f"{task}/{name}" for name in sorted(TASK_FILES - {path.name for path in self.files()})]
        names += [f"{task}/{local.SUBAGENTS}/a1", f"{task}/{local.announced_limit('budget')}", "runs/1.log"]
        names += [f"{ticket}.ticket", f"{ticket}.json", "pushed/team%2Fapi", "remote-silent", "branches-fetched"]
        names += ["locks/gates-1.running", "supervisor/running", "supervisor/log"]
        paths = (self.git_dir / "gitteam" / name for name in names)
        return {path: b'{"commit": "0123456789abcdef"}' for path in paths if not path.exists()}

    def guard(self, event, session, started_in, **payload):
        """Call the Claude Code hook in this process."""
        payload |= {"session_id": session, "cwd": str(started_in.path), "hook_event_name": event}
        with (
            mock.patch.object(sys, "argv", ["hook", str(self.git_dir)]),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode()))),
            mock.patch.object(sys, "stdout", io.StringIO()) as output,
            mock.patch.dict(os.environ, CLAUDE_PROJECT_DIR=str(started_in.path)),
            mock.patch.object(entry, "faulthandler"),
            mock.patch.object(entry.deadline, "answer_within"),
            mock.patch.object(entry.narration, "to_stderr", output.write),
        ):
            code = entry.main()
        return Result(1 if code or '"deny"' in output.getvalue() else 0, output.getvalue(), "")

    def probes(self):
        """Commands and hooks, each with the exit code that it must give. Those that change the most come last."""
        project, web, run = self.project, self.web, self.project.gitteam
        write = {"tool_name": "Write", "tool_input": {"file_path": str(web.path / "src/api/app.py")}}
        own_write = {"tool_name": "Write", "tool_input": {"file_path": str(web.path / "src/web/a.ts"), "content": ""}}
        shell = {"tool_name": "Bash", "tool_input": {"command": "make"}}
        lead_writes = {"tool_name": "Write", "tool_input": {"file_path": str(project.path / "README.md")}}
        of_agents = {
            "output": (0, lambda: run("show", "runs", "--output")),
            "run": (0, lambda: run("run", "runs")),
            "landing": (0, lambda: run("land", "runs")),
            "remove": (0, lambda: run("remove", "dev", "--force")),
        }
        return {
            "status": (0, lambda: run("status")),
            "log": (0, lambda: run("log")),
            "inbox": (0, lambda: run("inbox")),
            "brief": (0, lambda: web.gitteam("brief")),
            "session start": (0, lambda: self.guard("SessionStart", "new", web)),
            "write": (1, lambda: self.guard("PreToolUse", "new", web, **write)),
            "own write": (0, lambda: self.guard("PreToolUse", "new", web, **own_write)),
            "write by a joined session": (1, lambda: self.guard("PreToolUse", "joined", project, **write)),
            "write by the lead": (1, lambda: self.guard("PreToolUse", "leading", project, **lead_writes)),
            "after a command": (None, lambda: self.guard("PostToolUse", "new", web, **shell)),
            "commit": (1, lambda: web.run("git", "commit", "--quiet", "-m", "Trespass")),
            "turn end": (None, lambda: self.guard("Stop", "new", web)),
            "check of failing work": (1, lambda: run("check", "--head", web.branch)),
            "approval of unread work": (1, lambda: run("approve", "api", "--sign-key", self.key)),
            "landing of unapproved work": (1, lambda: run("land", "api")),
            "removal of unlanded work": (1, lambda: run("remove", "web")),
            **(of_agents if self.runs else {}),
            "stop": (0, lambda: run("stop", "web")),
            "spawn": (0, lambda: run("spawn", "api", "More", "--name", "more")),
            "uninstall": (0, lambda: run("uninstall")),
        }

    def probe(self, name, situation):
        code, act = self.probes()[name]
        result = act()
        output = result.stdout + result.stderr
        problem = f"{name}, with {situation}:\n{output}"
        assert not re.search("Traceback|internal-error|guard-failed|system-error", output), problem
        assert code in (None, result.code), problem
        return output

    def readers(self):
        """Run every probe. For each file, list one probe for each place in the code that opens it."""
        found, real = defaultdict(dict), io.open

        def watched(path, *args, **options):
            stack = (frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe(1)))
            found[str(path)].setdefault(tuple(itertools.islice(stack, 5)), name)
            return real(path, *args, **options)

        with mock.patch("builtins.open", watched), mock.patch("io.open", watched):
            for name in self.probes():
                self.probe(name, "no damage")
        return {path: set(places.values()) for path, places in found.items()}


@pytest.mark.parametrize("damage", ["zeroed", slow("emptied"), slow("truncated")])
def test_every_file_damaged_at_once(make_project, home, damage):
    rich = RichState(make_project, home, with_agents=damage != "zeroed")
    for path in rich.files():
        overwrite(path, DAMAGES[damage](path.read_bytes()))
    assert rich.outside.read_text() == "not gitteam's"

    if rich.runs:
        examined = rich.project.gitteam("doctor")
        assert (examined.code, "are damaged" in examined.stderr) == (1, True), examined

    said = "".join(rich.probe(name, f"all files {damage}") for name in rich.probes())

    assert "damaged hook files" in said
    assert "was damaged, and is set aside as 'shown.damaged'" in said


@pytest.mark.slow
def test_every_file_damaged_in_turn(make_project, home):
    rich = RichState(make_project, home, with_agents=True)
    world = World(rich.project.path.parent)
    contents, saved = {path: path.read_bytes() for path in rich.files()}, world.save()
    readers = rich.readers()
    assert len(contents) > 60
    contents |= rich.passing_files()
    for (path, content), (damage, damaged) in itertools.product(contents.items(), DAMAGES.items()):
        if damaged(content) == content:
            continue
        world.restore(saved)
        wanted = set(readers.get(str(path), ["status"]))
        # These two read in processes of their own.
        if path.parent.name == rich.web.name or path.name == "standing":
            wanted.add("commit")
        # Nothing can land before its run.
        if path.parent.name == rich.runs.task_id or "landing" in wanted:
            wanted.add("run")
        for name in (name for name in rich.probes() if name in wanted):
            overwrite(path, damaged(content))
            rich.probe(name, f"{path} {damage}")
            if content.startswith(b"#!") and path.parent.name != "advance" and name == "status":
                assert path.read_bytes() == content
    assert rich.outside.read_text() == "not gitteam's"


@pytest.mark.parametrize("damage", ["truncated", slow("emptied"), slow("zeroed")])
def test_the_installed_hooks_repair_a_damaged_marker_and_still_refuse(project, damage):
    api = project.start("api")
    marker = project.path / ".git/worktrees/api/gitteam-teammate"
    whole = marker.read_bytes()

    marker.write_bytes(DAMAGES[damage](whole))
    assert "[foreign-path]" in project.write_denial(api, "src/web/a.ts")
    marker.write_bytes(DAMAGES[damage](whole))
    assert "[foreign-path]" in api.try_commit({"src/web/a.ts": "mine\n"}).stderr

    assert marker.read_bytes() == whole


def test_a_session_whose_note_is_damaged_can_write_nothing_until_it_joins_again(project):
    api = project.start("api")
    project.gitteam("join", "api", env=SESSION).passes()
    project.write({".git/gitteam/sessions/joined.teammate": ""})

    assert "[unassigned]" in project.write_denial(project, "README.md", session_id="joined")
    project.gitteam("join", "api", env=SESSION).passes()
    assert project.write_denial(project, api.path / "src/api/app.py", session_id="joined") is None


def test_a_hook_of_somebody_else_is_not_taken_for_a_damaged_one(project):
    project.write({".git/hooks/reference-transaction": "#!/bin/sh\nexit 0\n"})

    assert "damaged" not in project.gitteam("status").stderr
    assert project.read(".git/hooks/reference-transaction") == "#!/bin/sh\nexit 0\n"


def object_file(project, revision):
    oid = project.head(revision)
    path = project.path / ".git/objects" / oid[:2] / oid[2:]
    path.chmod(0o644)
    return path


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


LEDGER_DAMAGES = {
    "zeroed ref": lambda project: project.write({f".git/{LEDGER_REF}": "\0" * 41}),
    "missing tree": lambda project: object_file(project, f"{LEDGER_REF}:tasks").unlink(),
    "empty ref": lambda project: project.write({f".git/{LEDGER_REF}": ""}),
    "missing commit": lambda project: object_file(project, LEDGER_REF).unlink(),
    "empty commit": lambda project: object_file(project, LEDGER_REF).write_bytes(b""),
    "cut commit": lambda project: cut(object_file(project, LEDGER_REF)),
    "packed ref": lambda project: [project.git("pack-refs", "--all"), object_file(project, LEDGER_REF).unlink()],
}


@pytest.mark.parametrize("damage", [*list(LEDGER_DAMAGES)[:2], *map(slow, list(LEDGER_DAMAGES)[2:])])
def test_a_damaged_ledger_is_reported_with_a_command_that_brings_it_back(project, damage):
    api = project.start("api")
    LEDGER_DAMAGES[damage](project)

    for command in (["status"], ["show", "api"], ["spawn", "web", "Task"], ["land", "--ready"]):
        assert project.refusal(*command, code=3) == ["bad-ledger"]
    assert "[bad-ledger]" in project.write_denial(api, "src/api/app.py")

    hint = project.gitteam("status", "--json").json["findings"][0]["hint"]
    project.run("sh", "-c", re.search("with: (.*?);", hint)[1]).passes()
    assert [row["name"] for row in project.json("status")["teammates"]] == ["api"]


def test_a_deleted_ledger_branch_stops_commands_until_it_is_restored_or_given_up(project):
    api = project.start("api")
    api.gitteam("doubt", "Is it right?").passes()
    before = project.git("rev-parse", LEDGER_REF)
    project.git("branch", "-D", "gitteam/ledger")
    project.git("gc", "--quiet", "--prune=now")

    for command in (["status"], ["inbox"], ["spawn", "web", "Task"], ["land", "--ready"]):
        assert project.refusal(*command, code=3) == ["bad-ledger"]
    assert "[bad-ledger]" in project.write_denial(api, "src/api/app.py")
    hint = project.gitteam("status", "--json").json["findings"][0]["hint"]
    restore, give_up = re.findall(": (git [^;]*)", hint)

    project.run("sh", "-c", restore).passes()
    assert project.git("rev-parse", LEDGER_REF) == before
    assert project.write_denial(api, "src/api/app.py") is None

    project.git("branch", "-D", "gitteam/ledger")
    project.run("sh", "-c", give_up).passes()
    project.spawn("web")
    assert [row["name"] for row in project.json("status")["teammates"]] == ["web"]


@pytest.mark.parametrize("suffix", ["", pytest.param(".lock", marks=pytest.mark.slow)])
def test_a_backup_of_the_ledger_that_a_crash_left_unusable_stops_nothing(project, suffix):
    api = project.start("api")
    project.write({f".git/{LEDGER_BACKUP_REF}{suffix}": ""})

    warning = api.gitteam("doubt", "Is it right?").passes().stderr
    project.run("sh", "-c", re.search("run (rm .*)", warning)[1]).passes()

    assert api.gitteam("doubt", "And this?").passes().stderr == ""
    assert project.git("rev-parse", LEDGER_BACKUP_REF) == project.git("rev-parse", LEDGER_REF)


def test_a_ledger_that_is_gone_with_no_backup_is_reported_while_teammates_have_worktrees(project):
    project.start("api")
    project.write({f".git/{LEDGER_REF}": None, f".git/{LEDGER_BACKUP_REF}": None})

    assert [problem["rule"] for problem in project.json("status")["problems"]] == ["bad-ledger"]


def test_whole_lines_of_a_torn_log_are_kept(project):
    api = project.start("api")
    log = project.path / f".git/gitteam/tasks/{api.task_id}/refusals.jsonl"
    api.try_commit({"src/web/a.ts": "mine\n"})
    log.write_bytes(log.read_bytes() + b'{"time": 1, "message": "{}')
    api.try_commit({})

    assert project.events().count("refused") == 2
    assert log.with_name("refusals.jsonl.damaged").exists()


def test_no_changed_byte_of_a_cache_entry_gives_a_value(tmp_path):
    cache, file = Cache(str(tmp_path)), tmp_path / "cache/entry"
    cache.put("entry", {"passed": False, "owner": "api"})
    whole = file.read_bytes()
    assert cache.get("entry") == {"passed": False, "owner": "api"}
    (tmp_path / "cache/other").write_bytes(whole)
    assert cache.get("other") is None

    for at in range(len(whole)):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x12]) + whole[at + 1 :]):
            file.write_bytes(data)
            assert cache.get("entry") is None


def test_a_write_that_fails_keeps_the_old_file_and_leaves_no_other(tmp_path):
    path, limits = tmp_path / "folder/file", resource.getrlimit(resource.RLIMIT_FSIZE)
    layout.write_file(str(path), b"old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError, match="folder/file'") as caught:
            layout.write_file(str(path), b"too long for the disk")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert (caught.value.errno, os.listdir(path.parent), path.read_bytes()) == (errno.EFBIG, ["file"], b"old")

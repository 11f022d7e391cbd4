"""Input past a limit of docs/limits.md, or in a newer format, is refused and changes nothing."""

import json

import pytest

from gitteam.errors import BadInput
from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.model.names import LEDGER_REF
from gitteam.model.task import Completion, Task
from gitteam.rules.verdict import from_object
from gitteam.runner.task_list import parse_tasks
from gitteam.team.parse import parse_team

from support.agents import prompts
from support.person import decide

ROLES = "roles: [{name: dev}]\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
JUDGED = "roles: [{name: dev, judge: reviewer}, {name: reviewer, command: [./judge]}]\nrequire: []\n"
JUDGE = '#!/bin/sh\ncat >>~/judge.prompts; printf "\\n=====\\n" >>~/judge.prompts\n. ~/verdict\n'
LONG_FILE = "".join(f"{number:099}\n" for number in range(4100))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROLES + "#" * 1024 * 1024, "larger than 1024 KiB"),
        (ROLES + ALIASES, "more than 200,000 values"),
        (ROLES + "shared: " + "[" * 33 + "]" * 33, "more than 32 deep"),
        (ROLES + f"shared: [{'x' * 4097}]", "longer than 4,096 characters"),
        (ROLES + "version: 3\nquorum: 3", "upgrade gitteam"),
    ],
    ids=["size", "aliases", "depth", "pattern", "version"],
)
def test_a_team_file_past_a_limit(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_team(text.encode(), "team.yaml")


def test_a_task_list_past_a_limit():
    team = parse_team(ROLES.encode(), "team.yaml")
    tasks = [{"id": f"t{number}", "role": "dev", "task": "x"} for number in range(1001)]
    assert len(parse_tasks(json.dumps(tasks[1:]).encode(), "tasks.json", team)) == 1000
    for too_much, cause in ((tasks, "more than 1000 tasks"), ([tasks[0] | {"task": "x" * 100_001}], "100,000")):
        with pytest.raises(BadInput, match=cause):
            parse_tasks(json.dumps(too_much).encode(), "tasks.json", team)


def test_text_at_its_limit_is_kept_whole_and_past_it_nothing_is_recorded(project):
    api = project.start("api", task="t" * 100_000)
    api.gitteam("doubt", "d" * 10_000).passes()
    shown, ledger, note = project.show("api"), project.head(LEDGER_REF), "x" * 10_001
    assert (len(shown["task"]), len(shown["uncertainties"][0]["doubt"])) == (100_000, 10_000)

    for command in [
        ["spawn", "web", "t" * 100_001],
        ["spawn", "web", "--task-file", "/dev/zero"],
        ["run", "--tasks", "/dev/zero"],
        ["declare", "/dev/zero", "--as", "api"],
        ["declare", "--step", note, "--as", "api"],
        ["doubt", note, "--as", "api"],
        ["resolve", "U1", "--evidence", note, "--as", "api"],
        ["step", "1", "--drop", note, "--as", "api"],
        ["ask", note, "--as", "api"],
        ["answer", "api", "U1", note],
        ["reject", "api", note],
        ["tell", "api", "x" * 4001],
    ]:
        assert project.refusal(*command, code=2) == ["too-large"]
    assert "[too-large]" in project.shell_denial(api, "echo >src/web/a.ts " + "x" * 1_000_000)
    assert project.head(LEDGER_REF) == ledger


def test_a_diff_too_large_to_judge_stops_at_a_person_and_is_never_cut(make_project, home):
    project = make_project(JUDGED, {"judge": JUDGE, "old.py": LONG_FILE})
    (home / "verdict").write_text("echo 'VERDICT: 9/10'")
    dev = project.spawn("dev")
    for content in (LONG_FILE, "x" * (2 * 1024 * 1024 + 1)):
        dev.commit({"new.py": content}, skip_hooks=True)
        dev.gitteam("done").passes()
        assert project.refusal("judge", "dev", code=3) == ["too-large"]
    assert prompts(home, "judge") == []
    assert "--override no-verdict" in project.gitteam("inbox").stdout
    assert project.refusal("land", "dev") == ["no-verdict"]

    dev.commit({"new.py": "small\n", "old.py": None, "uv.lock": LONG_FILE, "logo.png": "\0"}, skip_hooks=True)
    dev.gitteam("done").passes()

    [note] = project.json("judge", "dev")["verdict"]["findings"]
    assert note["message"] == "not shown to the judge: logo.png (binary), old.py (too long), uv.lock (too long)"
    assert "+small" in prompts(home, "judge")[0]


def test_a_stray_nul_byte_hides_no_code_from_the_judge(make_project, home):
    project = make_project(JUDGED, {"judge": JUDGE, "split.js": "const separator = ','\n", "was_binary": "\0\0"})
    (home / "verdict").write_text("echo 'VERDICT: 9/10'")
    dev = project.spawn("dev")
    dev.commit({"split.js": "const separator = '\0' // never in a name\n", "was_binary": "run()\n"}, skip_hooks=True)
    dev.gitteam("done").passes()

    assert project.json("judge", "dev")["verdict"]["findings"] == []

    [prompt] = prompts(home, "judge")
    assert "+const separator = '\\x00' // never in a name" in prompt
    assert "+run()" in prompt


def test_a_judge_that_never_stops_printing_is_ended_and_gives_no_score(make_project, home):
    project = make_project(JUDGED, {"judge": JUDGE})
    project.spawn("dev").gitteam("done").passes()
    (home / "verdict").write_text("echo 'VERDICT: 9/10'; head -c 5000000 /dev/zero; sleep 600")

    assert "it printed more than 4 MiB [judge-unchecked]" in project.gitteam("judge", "dev").stderr

    decide(project, "approve", "dev", "--override", "no-verdict", "--why", "I read it")
    project.gitteam("land", "dev").passes()


def test_findings_past_the_hundredth_are_counted():
    _, findings = from_object({"score": 1, "findings": ["x"] * 103}, [])
    assert (len(findings), findings[-1]["message"]) == (101, "and 3 more, which were not kept")


def test_the_record_of_a_task_with_any_number_of_claims_can_be_read_back():
    task = Task("a-1", "a", "dev", "", "team/a", "", "", claims=list(map(str, range(250_000))))
    task.completions.append(Completion("abc", ""))
    parsed = record.parse(record.render(task))
    assert (parsed["done"], parsed["claims"][-1]) == ("abc", "and 230000 more")


def test_a_newer_ledger_is_neither_read_nor_written_at_any_checkpoint(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    repo, old, target = Repo.open(str(project.path)), project.head(LEDGER_REF), project.head()
    tree = objects.with_file(repo, old, "version", objects.write_blob(repo, b"3\n"))
    project.git("update-ref", LEDGER_REF, newer := objects.write_commit(repo, tree, [old], "Upgrade\n"))

    for command in (["spawn", "web", "x"], ["done", "--as", "api"], ["land", "api"], ["check", "--head", "team/api"]):
        assert project.refusal(*command, code=3) == ["newer-format"]
    assert "[newer-format]" in project.write_denial(api, "src/api/x.py")
    assert "[newer-format]" in api.try_commit({"src/api/x.py": "y\n"}).stderr
    assert (project.head(LEDGER_REF), project.head()) == (newer, target)


def test_a_newer_record_is_not_passed_and_not_taken_for_a_landing(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    newer = {api.record_path: api.read(api.record_path).replace("version: 1", "version: 2")}
    api.commit(newer, skip_hooks=True)

    assert project.refusal("land", "api", code=3) == ["newer-format"]
    assert project.refusal("check", "--head", "team/api", code=3) == ["newer-format"]
    project.commit(newer)
    assert project.state("api") != "landed"

import pytest

from gitteam.checks.commands import run_gates
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.person import decide
from support.project import TEAM


def with_gates(*gates):
    return TEAM + "gates:\n" + "".join(f"  - {gate}\n" for gate in gates)


def test_commands_run_on_the_merged_tree_and_their_output_is_shown(make_project):
    project = make_project(with_gates("{name: tests, run: 'cat src/api/x.py; ! test -e BREAKS'}"))
    api = project.start("api").finish({"src/api/x.py": "what the gate printed\n"})
    project.commit({"BREAKS": ""})

    result = api.gitteam("done")

    assert result.code == 1
    assert "gate 'tests' (.gitteam/team.yaml:10) fails on the merged tree [gate-failed]" in result.stderr
    assert "  | what the gate printed" in result.stderr


def test_land_reuses_the_pass_of_done_on_the_same_tree(make_project, tmp_path):
    runs = tmp_path / "runs"
    project = make_project(with_gates(f"echo run >>{runs}"))
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()

    assert runs.read_text() == "run\n"


def test_a_file_left_by_one_run_cannot_make_the_next_pass(make_project):
    project = make_project(with_gates("'test -e built.log; status=$?; touch built.log; exit $status'"))
    api = project.start("api")
    api.gitteam("step", "1").passes()

    assert api.refusal("done") == api.refusal("done") == ["gate-failed"]


@pytest.mark.parametrize("gate", ["{run: sleep 60, timeout: 0.2s}", "no-such-program"])
def test_a_gate_with_no_answer_is_neither_a_pass_nor_a_refusal(make_project, gate):
    api = make_project(with_gates(gate)).start("api")
    api.gitteam("step", "1").passes()

    assert api.refusal("done", code=3) == ["gate-unchecked"]


def test_gates_apply_by_path_and_by_role(make_project):
    gates = ("{name: a, run: 'true', paths: '*.py'}", "{name: b, run: 'false', paths: '*.ts'}")
    project = make_project(with_gates(*gates, "{name: c, run: 'false', roles: web}"))
    api = project.start("api").finish({"src/api/x.py": "x\n"})

    assert api.json("done")["gates"] == ["a"]


def test_a_doubt_raised_while_the_commands_run_is_not_passed_over(make_project, tmp_path):
    project = make_project(with_gates(f"'cd {tmp_path}/repo && gitteam doubt Late --as api'"))
    api = project.start("api")
    api.gitteam("step", "1").passes()

    assert api.refusal("done") == ["not-done"]
    assert "done" not in project.events()


def test_a_gate_that_edits_tracked_files_cannot_make_the_next_pass(make_project):
    project = make_project(with_gates("'echo mended >src/api/x.py'", "'grep mended src/api/x.py'"))
    api = project.start("api")
    api.commit({"src/api/x.py": "broken\n"})
    api.gitteam("step", "1").passes()

    result = api.gitteam("done")

    assert result.code == 1
    assert "edited src/api/x.py; such edits are undone" in result.stderr


def test_a_gate_that_builds_runs_again_when_a_later_one_has_to(make_project, tmp_path):
    project = make_project(with_gates("'touch built.log'", f"'test -e built.log && test -e {tmp_path}/service'"))
    api = project.start("api")
    api.gitteam("step", "1").passes()
    assert api.refusal("done") == ["gate-failed"]

    (tmp_path / "service").touch()

    api.gitteam("done").passes()


def test_packages_are_kept_between_runs_only_for_the_same_dependencies(make_project, tmp_path):
    setup = f"ls -d .venv >>{tmp_path}/found; mkdir -p .venv; cat src/*/requirements.txt >>.venv/packages; true"
    project = make_project(with_gates("'grep six .venv/packages'") + f"worktree: {{setup: '{setup}'}}\n")
    api, web = project.start("api"), project.start("web")
    api.finish({"src/api/requirements.txt": "six\n"})
    api.finish({"src/api/x.py": "import six\n"})
    web.commit({"src/web/y.py": "import six\n"})
    web.gitteam("step", "1").passes()

    assert web.refusal("done") == ["gate-failed"]
    assert (tmp_path / "found").read_text() == ".venv\n"


def test_conflict_markers_do_not_pass_unless_they_were_there_before(make_project):
    markers = "<" * 7 + " HEAD\na\n=======\nb\n" + ">" * 7 + " trunk\n"
    project = make_project(files={"src/api/fixture.txt": markers})
    api = project.start("api")
    api.commit({"src/api/x.py": markers, "src/api/fixture.txt": markers.replace("HEAD", "ours")})
    api.gitteam("step", "1").passes()

    [finding] = api.gitteam("done", "--json").json["findings"]

    assert (finding["rule"], finding["path"]) == ("conflict-markers", "src/api/x.py")
    decide(project, "approve", "api", "--override", "conflict-markers", "--why", "It is test data")
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()


def test_a_doubt_raised_while_land_runs_the_gates_stops_the_landing(make_project, tmp_path):
    project = make_project(TEAM + f"gates: ['! test -e LATE || (cd {tmp_path}/repo && gitteam doubt Late --as api)']\n")
    project.start("api").finish({"src/api/x.py": ""})
    before = project.commit({"LATE": ""})

    assert "open-uncertainty" in project.refusal("land", "api")
    assert project.head() == before


def test_a_pass_stands_for_its_whole_run_until_the_tree_fails(make_project, tmp_path):
    project = make_project(with_gates("'true'", f"'! test -e {tmp_path}/down'"))
    repo = Repo.open(str(project.path))
    team, commit = Snapshot.take(repo).team, project.head()
    first, second = team.gates

    def cached(*gates, **options):
        return [result.cached for result in run_gates(repo, team, gates, commit, **options)]

    assert cached(first, second) == [False, False]
    assert (cached(first, second), cached(first), cached(second)) == ([True, True], [True], [False])
    (tmp_path / "down").touch()
    assert cached(second, afresh=True) == [False]
    assert cached(first, second) == [False, False]
    assert cached(first) == [False]


def test_a_run_that_passes_does_not_bring_back_a_pass_that_was_cancelled_meanwhile(make_project, tmp_path):
    meanwhile = f"cd {tmp_path}/repo && touch ../down && ! gitteam doctor --gates"
    project = make_project(with_gates(f"'! test -e {tmp_path}/down'"))
    repo = Repo.open(str(project.path))
    team, commit = Snapshot.take(repo).team, project.head()
    assert [one.finding for one in run_gates(repo, team, team.gates, commit)] == [None]

    [other] = run_gates(repo, team, [team.gates[0]._replace(run=meanwhile)], commit)

    assert other.finding is None and "[target-broken]" in other.output
    assert [one.finding.rule for one in run_gates(repo, team, team.gates, commit)] == ["gate-failed"]


def test_a_pass_does_not_stand_for_another_setup(make_project):
    project = make_project(with_gates("test -e made.log") + "worktree: {setup: touch made.log}\n")
    repo = Repo.open(str(project.path))
    team, commit = Snapshot.take(repo).team, project.head()
    assert [one.finding for one in run_gates(repo, team, team.gates, commit)] == [None]

    other = team._replace(worktree=team.worktree._replace(setup="true"))

    assert [one.finding.rule for one in run_gates(repo, other, team.gates, commit)] == ["gate-failed"]


def test_gates_see_a_clean_checkout_with_no_records(make_project):
    unseen = "! test -e .gitteam/tasks && ! git ls-files | grep tasks/ && ! git status --porcelain | grep ."
    project = make_project(with_gates(f"'{unseen} && test -f .gitteam/team.yaml'"))
    project.start("api").finish({"src/api/x.py": ""})
    project.gitteam("land", "api").passes()

    assert project.git("ls-files", ".gitteam/tasks")
    project.gitteam("doctor", "--gates").passes()


@pytest.mark.parametrize("gates", ["", "gates: []\n", "gates: [{run: 'true', paths: '*.ts'}]\n"])
def test_init_doctor_and_land_say_if_the_team_has_no_gate(make_project, monkeypatch, gates):
    monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))
    project = make_project(TEAM + gates)
    project.start("api").finish({"src/api/x.py": ""})
    times = 0 if "run" in gates else 1

    for command in (["init"], ["doctor"], ["land", "api"]):
        result = project.gitteam(*command).passes()
        assert (result.stdout + result.stderr).count(".gitteam/team.yaml has no gate, so work lands untested") == times


def test_a_gate_whose_paths_match_nothing_is_warned_of(make_project, monkeypatch):
    monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))
    gates = ("{name: typo, run: 'false', paths: /scr/}", "{name: web, run: 'true', paths: /src/web/}")
    project = make_project(with_gates(*gates), {"src/web/y.ts": ""})
    project.start("api").finish({"src/api/x.py": ""})

    for command in ("validate", "doctor"):
        result = project.gitteam(command).passes()
        said = result.stdout + result.stderr
        assert "the paths of gate 'typo' (.gitteam/team.yaml:10) match no tracked file" in said
        assert "gate 'web'" not in said
    assert (
        "no gate applies to the change of 'api', so it lands untested" in project.gitteam("land", "api").passes().stderr
    )

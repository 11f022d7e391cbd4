import pytest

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

"""The ledger keeps what it does not know, and changes its format only when it must and may."""

import dataclasses
import json

import pytest

from gitteam.errors import CouldNotCheck, Refusal
from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger import state, store
from gitteam.ledger.snapshot import Snapshot, supports
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Stored, Task

from support.person import typing
from support.project import Project
from support.remote import LEDGER

WORKFLOW = {".github/workflows/checks.yml": "env:\n  GITTEAM_SOURCE: gitteam==0.1.0\n", "other.yml": "a: b\n"}


@pytest.fixture
def later_field(monkeypatch):
    """Stands for a field that format 2 brought."""
    row = state.Field("pull_request", since=2, feature="a link")
    monkeypatch.setitem(state.FIELDS, Task, [row if one.key == row.key else one for one in state.FIELDS[Task]])


def use_later_field(place, name):
    def edit(snapshot):
        task = snapshot.state.named(name)
        task.pull_request = "somewhere"
        return Event(EventKind.LANDED, task, "linked")

    transact(Repo.open(str(place.path)), edit)


def version(place):
    return place.git("show", f"{LEDGER}:version")


def stored(place, teammate):
    return json.loads(place.git("show", f"{LEDGER}:tasks/{teammate.task_id}.json"))


def put_in_ledger(place, files):
    repo = Repo.open(str(place.path))
    tree = tip = store.tip(repo)
    for path, text in files.items():
        tree = objects.with_file(repo, tree, path, objects.write_blob(repo, text.encode()))
    place.git("update-ref", f"refs/heads/{LEDGER}", objects.write_commit(repo, tree, [tip], "Later\n"))


def test_every_attribute_has_a_row_or_is_known_not_to_need_one():
    left = {
        (kind.__name__, name)
        for kind in Stored.__subclasses__()
        for name in {one.name for one in dataclasses.fields(kind)}
        ^ {"unknown_fields", *(row.attribute or row.key for row in state.FIELDS[kind])}
    }
    assert left == {("Task", "claims"), ("Decision", "counts")}


@pytest.mark.parametrize("data", [b"[]", b"{}", b'{"plan": [1]}', b'{"plan": null}', b'{"hold": "x"}', b"{"])
def test_what_is_no_task_is_damage(data):
    with pytest.raises(CouldNotCheck) as caught:
        state.decode("x.json", data)
    assert caught.value.findings[0].rule == "bad-ledger"


def test_unknown_fields_and_files_survive_a_write_and_a_join(project, forge):
    api = project.start("api")
    project.gitteam("sync").passes()
    other = forge.machine("other")
    project.gitteam("sync", "--off").passes()
    fields = stored(project, api) | {"colour": {"deep": [1]}}
    fields["plan"][0]["owner"] = "me"
    ours = {"NOTES": "a", "extra/ours": "b", "tasks/ours.bin": "c", "tasks/deep/er": "d"}
    theirs = {"extra/theirs": "e", "tasks/theirs.bin": "f"}
    put_in_ledger(project, ours | {f"tasks/{api.task_id}.json": json.dumps(fields)})
    put_in_ledger(other, theirs)

    api.gitteam("doubt", "Here").passes()
    other.gitteam("doubt", "--as", "api", "There").passes()
    project.gitteam("sync").passes()

    after = stored(forge, api)
    assert (after["colour"], after["plan"][0]["owner"], len(after["uncertainties"])) == ({"deep": [1]}, "me", 2)
    assert {path: forge.git("show", f"{LEDGER}:{path}") for path in ours | theirs} == ours | theirs
    assert version(forge) == "1"


def test_a_released_ledger_is_encoded_byte_for_byte_and_migrates(tmp_path, request):
    project = Project.of_release(tmp_path / "released", "0.1.0")
    repo = Repo.open(str(project.path))
    for commit in project.git("rev-list", "--first-parent", LEDGER).split():
        before = store.read(repo, commit)
        encoded = {name: data for task in before.tasks.values() for name, data in state.encode(task).items()}
        assert encoded == before.task_files
    expected = store.read(repo, store.tip(repo))
    expected.named("late").pull_request = "somewhere"
    request.getfixturevalue("later_field")

    use_later_field(project, "late")

    assert version(project) == "2"
    assert store.read(repo, project.head(LEDGER)).tasks == expected.tasks


def test_a_shared_ledger_is_upgraded_only_when_a_person_says_yes(project, forge, later_field):
    project.commit(WORKFLOW)
    api = project.spawn("api")
    project.gitteam("sync").passes()
    assert "pull_request" not in stored(forge, api)
    assert not supports(Snapshot.take(Repo.open(str(project.path))), 2)

    with pytest.raises(Refusal) as caught:
        use_later_field(project, "api")
    (finding,) = caught.value.findings
    assert (finding.rule, finding.message) == (
        "older-format",
        "a link needs ledger format 2, and the shared ledger has 1",
    )
    assert "gitteam sync --upgrade" in finding.hint
    assert project.refusal("sync", "--upgrade", "--yes", env={"CLAUDE_CODE_CHILD_SESSION": "1"}) == ["human-only"]
    assert project.refusal("sync", "--upgrade") == ["declined"]
    with typing("n\n"):
        assert project.refusal("sync", "--upgrade") == ["declined"]
    forge.go_offline()
    assert project.refusal("sync", "--upgrade", "--yes", code=3) == ["offline"]
    forge.come_back()
    assert (version(project), version(forge)) == ("1", "1")

    with typing("y\n"):
        said = project.gitteam("sync", "--upgrade").passes().stderr

    assert "raise GITTEAM_SOURCE in '.github/workflows/checks.yml', and upgrade" in said
    assert (version(project), version(forge)) == ("2", "2")
    assert supports(Snapshot.take(Repo.open(str(project.path))), 2)
    assert "upgraded the ledger to format 2" in project.gitteam("log").passes().stdout
    use_later_field(project, "api")
    assert stored(forge, api)["pull_request"] == "somewhere"
    assert project.json("sync", "--upgrade", "--yes")["format"] == 2


def test_a_migrated_ledger_warns_as_it_is_first_shared_and_joins_to_format_2(project, forge, later_field):
    project.commit(WORKFLOW)
    other = forge.machine("other")
    other.spawn("web")
    other.gitteam("sync").passes()
    api = project.spawn("api")
    assert supports(Snapshot.take(Repo.open(str(project.path))), 2)
    use_later_field(project, "api")

    assert "'.github/workflows/checks.yml'" in project.gitteam("sync").passes().stderr

    assert (version(forge), stored(forge, api)["pull_request"]) == ("2", "somewhere")
    assert "GITTEAM_SOURCE" not in project.gitteam("sync").passes().stderr

import pytest

from gitteam.checks.attribution import foreign_trailer, is_rival, likeliest_task
from gitteam.checks.segments import Finish, cut_chain
from gitteam.git.history import Commit
from gitteam.model.task import Completion, Task

DONE = Finish(has_landed=False, made_its_branch=True, next_task_finished=False)
LANDED = DONE._replace(has_landed=True)


def task(name, **fields):
    return Task(name, name, "coder", "", f"team/{name}", "", "", **fields)


@pytest.mark.parametrize(
    ("on_branch", "records", "named", "chosen"),
    [
        ("", "", "", None),
        ("", "", "ab", "a"),
        ("", "b", "a", "b"),
        ("", "bc", "ac", "c"),
        ("a", "b", "b", "a"),
        ("ab", "b", "", "b"),
        ("ab", "", "b", "b"),
    ],
)
def test_whose_a_change_is(on_branch, records, named, chosen):
    assert likeliest_task(list(on_branch), list(records), list(named)) == chosen


@pytest.mark.parametrize(
    ("other_id", "other", "records", "expected"),
    [
        ("a", task("a"), [], False),
        ("b", task("b"), [], True),
        ("b", None, [], True),
        ("b", task("b"), ["b"], True),
        ("b", task("b"), ["a", "b"], False),
        ("b", task("b", removed="yesterday"), [], False),
        ("b", task("b", completions=[Completion("c1", "", landed="c2")]), [], False),
        ("first", task("first"), [], False),
    ],
)
def test_which_tasks_are_rivals(other_id, other, records, expected):
    assert is_rival(task("a", after=["first"]), other_id, other, records) is expected


@pytest.mark.parametrize(
    ("trailers", "described"),
    [
        ({}, None),
        ({"Task": "a", "Role": "coder", "Teammate": "a"}, None),
        ({"Task": "rival"}, "task 'rival'"),
        ({"Task": "landed", "Role": "writer"}, None),
        ({"Task": "a", "Role": "writer"}, "role 'writer'"),
        ({"Teammate": "b"}, "teammate 'b'"),
    ],
)
def test_which_trailers_are_someone_elses(trailers, described):
    commit = Commit("c1", [], "", "", 0, "Work", list(trailers.items()))

    assert foreign_trailer(commit, task("a"), {"rival"}) == described


@pytest.mark.parametrize(
    ("chain", "finishes", "queued", "pieces"),
    [
        ("..", {}, False, "(..)"),
        (".a.b", {}, False, ".a.b"),
        (".aa.", {2: DONE}, False, ".aa."),
        (".aa.", {2: LANDED}, False, "(.) aa (.)"),
        (".aa.", {2: LANDED._replace(made_its_branch=False)}, False, ".aa (.)"),
        (".ab", {1: DONE}, False, ".ab"),
        (".ab", {1: DONE._replace(next_task_finished=True)}, False, ".a b"),
        (".a.b", {1: DONE, 3: DONE}, True, "(.) a (.) b"),
        ("aa", {0: DONE}, True, "aa"),
        ("aa", {0: LANDED}, False, "a a"),
    ],
)
def test_where_a_chain_is_cut(chain, finishes, queued, pieces):
    """A letter is a task's commit, and a dot is nobody's. Pieces in brackets are not attributed."""
    owners = [None if letter == "." else letter for letter in chain]

    cut = cut_chain(owners, lambda position, _: finishes.get(position), queued)

    shown = [chain[start:end] if known else f"({chain[start:end]})" for start, end, known in cut if start < end]
    assert " ".join(shown) == pieces

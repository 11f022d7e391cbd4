"""How one launch of an agent ends: what it said, what it cost, and who hears of a failure."""

from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.events import closing_messages

from support.agents import commits


def test_closing_messages_are_shown_and_outlive_the_teammate(make_team):
    project = make_team()
    first = "touch ~/once; seq 1 40; printf '10%%\\r99%%\\rNo test covers leap years.\\n'"
    second = f"{commits('a.txt')}; printf 'Gitteam-Task: \\033[2Jother\\n'; echo noise >&2"
    project.spawn("dev", task=f"<<if test -e ~/once; then {second}; else {first}; fi>>")
    project.gitteam("run").passes()

    said = ["\n".join([*map(str, range(30, 41)), "No test covers leap years."]), "Gitteam-Task: \\x1b[2Jother"]
    shown = project.show("dev")
    assert shown["closing_messages"] == project.json("review", "dev")["closing_messages"] == said
    for command in ("show", "review"):
        assert "\n  No test covers leap years.\n" in project.gitteam(command, "dev").stdout

    project.gitteam("land", "dev").passes()
    project.gitteam("remove", "dev").passes()
    repo = Repo.open(str(project.path))
    assert closing_messages(repo, store.tip(repo), [shown["task_id"]]) == {shown["task_id"]: said}

"""Write down what each launch costs. Until it has ended that is unknown, and stays so if nobody sees the end."""

import os

from gitteam.agents.launch import Ending, Launch, execute
from gitteam.agents.processes import undisturbed
from gitteam.errors import CouldNotCheck
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.rules.allowance import Spend, in_time


def metered(repo: Repo, task_id: str, session: str, launch: Launch, *, counts_time: bool = True) -> Ending:
    key = f"{session}/{os.urandom(3).hex()}"

    def begin(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        task.spend[key] = None
        return Event("launch", task, f"launched {launch.name} in role {launch.role.name}")

    def end(snapshot: Snapshot) -> Event:
        task, total = snapshot.task(task_id), ending.stream.dollars if started else 0
        earlier = sum(cost or 0 for name, cost in task.spend.items() if name.startswith(f"{session}/"))
        # A resumed session reports all that it has cost, unless it lost count when it was killed.
        task.spend[key] = None if total is None else round(total - earlier if total >= earlier - 1e-6 else total, 6)
        task.seconds = round(task.seconds + (ending.seconds if counts_time else 0), 3)
        cost = Spend.of([task.spend[key]])
        return Event("spend", task, f"{launch.name} ended after {in_time(ending.seconds)}; cost: {cost}")

    transact(repo, begin)
    ending, started = Ending(), True
    try:
        ending = execute(launch, TaskFiles(repo, task_id))
    except CouldNotCheck:
        started = False
        raise
    finally:
        with undisturbed() as signals:
            transact(repo, end)
    if ending.interrupted or signals:
        raise KeyboardInterrupt
    return ending

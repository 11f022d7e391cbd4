"""The plans that were made on this machine, and what they cost. They belong to no task, so the ledger has neither."""

import glob
import json
import os
import time
from collections.abc import Sequence

from gitteam.git.layout import read_local, write_file
from gitteam.git.repo import Repo

_COSTS, _TOKENS = ".costs", ".tokens"


def new_plan_file(repo: Repo) -> str:
    return f"{repo.local_dir}/plans/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.yaml"


def note_costs(plan_file: str, costs: Sequence[float | None], tokens: int = 0) -> None:
    """Store what each launch of a planner cost, or None where that is not known."""
    write_file(plan_file + _COSTS, json.dumps(costs).encode())
    if tokens:
        write_file(plan_file + _TOKENS, str(tokens).encode())


def kept_plans(repo: Repo) -> dict[str, str]:
    """Map the id of each list that a planner wrote to its file, newest first."""
    noted = glob.glob(f"{glob.escape(repo.local_dir)}/plans/*.yaml{_COSTS}")
    paths = sorted((path.removesuffix(_COSTS) for path in noted), reverse=True)
    return {os.path.basename(path).removesuffix(".yaml"): path for path in paths if os.path.exists(path)}


def costs_of(plan_file: str) -> list[float | None]:
    """A damaged note counts as one unknown cost."""
    return read_local(plan_file + _COSTS, _parse) or [None]


def costs_since(repo: Repo, since: float) -> list[float | None]:
    """List the costs of the plans made since that time. A damaged note counts as one unknown cost."""
    return [cost for path in _notes(repo, _COSTS, since) for cost in read_local(path, _parse) or [None]]


def tokens_since(repo: Repo, since: float) -> int:
    return sum(read_local(path, int) or 0 for path in _notes(repo, _TOKENS, since))


def _notes(repo: Repo, suffix: str, since: float) -> list[str]:
    paths = glob.glob(f"{glob.escape(repo.local_dir)}/plans/*{suffix}")
    return [path for path in paths if os.path.getmtime(path) >= since]


def _parse(text: str) -> list[float | None]:
    return [None if cost is None else float(cost) for cost in json.loads(text)]

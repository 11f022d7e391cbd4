"""Time commands after thousands of tasks, beside the same commands in a young repository.

python tests/benchmarks/old_team.py
"""

import argparse
import shutil

from ageing import aged, land_task, start_task
from repositories import git
from timing import gitteam, laboratory, medians, row


def compare(work, most, rounds, young, old, note=""):
    took = medians(rounds, young=young, old=old)
    times, beside = took["old"] / took["young"], f"{took['old']:.2f} s against {took['young']:.2f} s{note}"
    row(work, f"{most} times", f"{times:.2f} times", times <= most, beside)


def check_of_ten_landings(path):
    """With an empty cache, as in CI."""
    before = git(path, "rev-parse", "main")
    for number in range(10):
        land_task(path, f"new-{number}", remove=True)
    cache = path / ".git/gitteam/cache"
    return gitteam(path, "check", "--base", before, "--head", "main", before=lambda _: shutil.rmtree(cache, True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--unremoved", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    with laboratory() as folder:
        one, twenty, old = (aged(folder / f"after-{count}", count) for count in (1, 20, args.tasks))
        checks = [check_of_ten_landings(path) for path in (twenty, old)]
        compare(f"`check` of 10 landings after {args.tasks:,} tasks, against 20", 2, args.rounds, *checks)
        crowded = aged(folder / "crowded", args.unremoved, removed=False)
        for path in (one, old, crowded):
            start_task(path, "busy")
        for words in ("status", "log -n 10", "doctor"):
            commands = [gitteam(path, *words.split()) for path in (one, old)]
            compare(f"`{words}` after {args.tasks:,} tasks, against one", 1.5, args.rounds, *commands)
        boards = [gitteam(path, "status") for path in (one, crowded)]
        work = f"`status` with {args.unremoved} landed teammates, against none"
        compare(work, 1.2, args.rounds, *boards, f"; {len(boards[1].output().splitlines())} lines")


if __name__ == "__main__":
    main()

"""Time 20 scripted tasks from `run --tasks` to landed, beside a plain script that does the same one task at a time.

It also counts the git processes of one `land`.

python tests/benchmarks/whole_job.py
"""

import argparse
import json
import os
import shutil

from repositories import git, import_commits
from timing import BIN, Command, gitteam, laboratory, medians, row

TASKS = [f"t{number}" for number in range(20)]
WORK = 'echo done >"$GITTEAM_TEAMMATE.txt" && git add . && git commit -qm Work'
PLAIN = """
set -e
for GITTEAM_TEAMMATE in {names}; do
    git worktree add -q "../$GITTEAM_TEAMMATE"
    (cd "../$GITTEAM_TEAMMATE" && {work} && sh -c '{gate}')
    git merge -q --no-ff --no-edit "$GITTEAM_TEAMMATE"
done
"""


def job(folder, argv, gate, files):
    """A command that gets a new repository for each run, and must have landed every task by the next."""
    main = folder / "repo"
    team = {"roles": [{"name": "dev", "command": ["sh", "-c", WORK]}], "require": [], "gates": [gate]}

    def start_afresh(_):
        if folder.exists():
            require_landed(main)
            shutil.rmtree(folder)
        main.mkdir(parents=True)
        git(main, "init", "--quiet", "--initial-branch=main")
        tree = {f"src/m{number % 50}/f{number}.py": f"n = {number}\n" for number in range(files)}
        import_commits(main, "main", [tree | {".gitteam/team.yaml": json.dumps(team)}])
        git(main, "reset", "--quiet", "--hard")
        if argv[0] != "sh":
            Command([BIN / "gitteam", "init"], main).seconds()
            (folder / "tasks.yaml").write_text(
                json.dumps([{"id": name, "role": "dev", "task": name} for name in TASKS])
            )

    return Command(argv, main, before=start_afresh)


def require_landed(main):
    if missing := [name for name in TASKS if not (main / f"{name}.txt").exists()]:
        raise SystemExit(f"these did not land: {missing}")


def landing_processes(folder):
    """Of the second of two landings, so that the target has moved and the gate runs on a new tree."""
    command = job(folder, [BIN / "gitteam"], "true", files=10)
    command.before(command)
    for name in TASKS[:2]:
        gitteam(command.cwd, "spawn", "dev", name, "--name", name, "--run").output()
    gitteam(command.cwd, "wait").output()
    gitteam(command.cwd, "land", TASKS[0]).output()
    gitteam(command.cwd, "land", TASKS[1], env=os.environ | {"GIT_TRACE": str(trace := folder / "trace")}).output()
    count = trace.read_text().count("built-in: git ")
    row("git processes in one `land`", "25", count, count <= 25)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with laboratory() as folder:
        landing_processes(folder / "landing")
        for number, (label, gate, most) in enumerate([("an instant", "true", 2), ("a 5-second", "sleep 5", 1)]):
            run = [BIN / "gitteam", "run", "--tasks", "../tasks.yaml", "--land"]
            script = ["sh", "-c", PLAIN.format(names=" ".join(TASKS), work=WORK, gate=gate)]
            ours = job(folder / f"ours-{number}", run, gate, args.files)
            plain = job(folder / f"plain-{number}", script, gate, args.files)
            took = medians(args.rounds, ours=ours, plain=plain)
            require_landed(ours.cwd)
            times = took["ours"] / took["plain"]
            beside = f"{took['ours']:.1f} s against {took['plain']:.1f} s"
            work = f"20 tasks to landed, {label} gate"
            row(work, f"{most} times a plain script", f"{times:.2f} times", times <= most, beside)


if __name__ == "__main__":
    main()

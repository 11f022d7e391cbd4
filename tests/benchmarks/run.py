"""Measure gitteam beside git, a bare interpreter and its peers. Prints the table of docs/performance.md.

pip install '.[benchmark]' && python tests/benchmarks/run.py
"""

import argparse
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import repositories
from repositories import add_events, add_teammate, build, git, import_commits
from timing import BIN, Command, gitteam, laboratory, medians, row

from gitteam.work.teammate.done import done

START = Command([sys.executable, "-c", "pass"], Path("/"))
NO_OP_HOOK = "repos: [{repo: local, hooks: [{id: nothing, name: nothing, entry: 'true', language: system}]}]\n"
fresh_numbers = itertools.count()


def hook(repo, teammate, event="PreToolUse", tool="Write", path="p0/m0/t0-0.py", content=""):
    """The installed script, called as Claude Code calls it. With no `path`, each call names a new file."""
    root = teammate.checkout.root

    def payload(command):
        file = path or f"p0/m0/new-{next(fresh_numbers)}.py"
        write = {"file_path": f"{root}/{file}", "content": content}
        given = write if tool == "Write" else {"command": "pytest -q 2>&1 | tail"}
        call = {"session_id": "s", "cwd": root, "hook_event_name": event, "tool_name": tool, "tool_input": given}
        command.stdin = json.dumps(call)

    env = os.environ | {"CLAUDE_PROJECT_DIR": root}
    return Command([f"{repo.local_dir}/claude-hook", event], Path(root), env=env, before=payload, silent=True)


def tool_calls(repo, teammate, rounds):
    write, shell, first = hook(repo, teammate), hook(repo, teammate, tool="Bash"), hook(repo, teammate, path=None)
    peer = hook(repo, teammate)
    peer.argv = [BIN / "agent-file-claim", "hook"]
    took = medians(rounds, start=START, write=write, shell=shell, peer=peer)
    print(f"| One start, `python -c pass` | | {took['start'] * 1000:.1f} ms | | |")
    calls = [("a claimed file", "write", write, 1.5), ("a harmless shell command", "shell", shell, 2.0)]
    for work, name, command, most in calls:
        starts, peak = took[name] / took["start"], command.megabytes()
        beside = f"agent-file-claim: {took['peer'] / took['start']:.1f} starts" if name == "write" else ""
        row(
            f"PreToolUse, {work}",
            f"{most} starts, 20 MB",
            f"{starts:.2f} starts, {peak:.0f} MB",
            starts <= most and peak <= 20,
            beside,
        )
    took = medians(rounds, start=START, first=first)
    row(
        "PreToolUse, first write of a file",
        "4.5 starts",
        f"{(starts := took['first'] / took['start']):.1f} starts",
        starts <= 4.5,
    )

    root = Path(teammate.checkout.root)
    (root / "p0/m0/t0-0.py").write_text("changed\n")
    status = Command(["git", "status", "--porcelain"], root)
    took = medians(rounds, start=START, status=status, after=hook(repo, teammate, "PostToolUse", "Bash"))
    starts = (took["after"] - took["status"]) / took["start"]
    row(
        "The check after a shell command",
        "`git status` + 2.5 starts",
        f"`git status` + {starts:.1f} starts",
        starts <= 2.5,
    )


def merged_claims(folder, files, rounds):
    """Under `claims: merge`, with 16 teammates: a file that one other has changed, and a file that none has."""
    repo = build(folder / "merged", files=files, commits=1, patterns=2000)
    main, lines = Path(repo.here.root), [f"line {number}\n" for number in range(500)]
    team = {".gitteam/team.yaml": (main / ".gitteam/team.yaml").read_text() + "claims: merge\n"}
    import_commits(main, "main", [team | dict.fromkeys(["both.txt", "alone.txt"], "".join(lines))], "main^0")
    git(main, "reset", "--quiet", "--hard")
    ours, theirs, *_ = [add_teammate(repo, number, claims=100) for number in range(16)]
    Path(theirs.checkout.root, "both.txt").write_text("".join(["theirs\n", *lines[1:]]))
    writes = {}
    for name in ("both", "alone"):
        Path(ours.checkout.root, f"{name}.txt").write_text("".join([*lines, "an earlier edit\n"]))
        writes[name] = hook(repo, ours, path=f"{name}.txt", content="".join([*lines, "ours\n"]))
    took = medians(rounds, start=START, **writes)
    for work, name, most in [("that nobody else changed", "alone", 2), ("that another teammate changed", "both", 6)]:
        starts = took[name] / took["start"]
        row(f"PreToolUse, `claims: merge`, a file {work}", f"{most} starts", f"{starts:.2f} starts", starts <= most)
    # The later benchmarks need the room.
    for path in (main, f"{main}.team"):
        shutil.rmtree(path)


def commits(repo, teammate, folder, rounds):
    def commit(root, *settings):
        def stage(_):
            (root / "p0/m0/t0-0.py").write_text(f"n = {next(fresh_numbers)}\n")
            git(root, "add", "p0/m0/t0-0.py")

        return Command(["git", *settings, "commit", "--quiet", "-m", "Work"], root, before=stage)

    worktree, main, bare = Path(teammate.checkout.root), Path(repo.here.root), ("-c", "core.hooksPath=/dev/null")
    (folder / "peer-hooks").mkdir()
    (folder / "no-op.yaml").write_text(NO_OP_HOOK)
    (folder / "peer-hooks/pre-commit").write_text(f"#!/bin/sh\nexec {BIN}/pre-commit run -c {folder}/no-op.yaml\n")
    (folder / "peer-hooks/pre-commit").chmod(0o755)
    peer = commit(worktree, "-c", f"core.hooksPath={folder}/peer-hooks")
    took = medians(rounds, start=START, plain=commit(worktree, *bare), hooked=commit(worktree), peer=peer)
    starts, peers = ((took[name] - took["plain"]) / took["start"] for name in ("hooked", "peer"))
    row(
        "Added to a teammate's `git commit`",
        "5 starts",
        f"{starts:.1f} starts",
        starts <= 5,
        f"a no-op hook through pre-commit: {peers:.0f} starts",
    )
    took = medians(rounds, start=START, plain=commit(main, *bare), hooked=commit(main))
    starts = (took["hooked"] - took["plain"]) / took["start"]
    row("Added to a person's `git commit`", "1 start", f"{starts:.1f} starts", starts <= 1)


def short_check(folder, files, rounds):
    """A real task of 20 commits, checked with an empty cache, as in CI."""
    repo = build(folder / "short", files=files, commits=1, patterns=600)
    import_commits(repo.here.root, "main", [{".lanekeeper/config.yaml": repositories.lanekeeper_file(600)}], "main^0")
    git(repo.here.root, "reset", "--quiet", "--hard")
    teammate = add_teammate(repo, 0, claims=0)
    root = Path(teammate.checkout.root)
    for number in range(18):
        (root / f"p0/m0/work-{number}.py").write_text("work\n")
        git(root, "add", f"p0/m0/work-{number}.py")
        git(root, "commit", "--quiet", "-m", "Work")
    add_events(repo, teammate, 1)
    done(repo, teammate.task.id)
    ours = gitteam(root, "check", "--base", "main", before=lambda _: shutil.rmtree(f"{repo.local_dir}/cache", True))
    theirs = Command([BIN / "lanekeeper", "check", "--lane", "r0", "--base", "main"], root)
    took = medians(rounds, start=START, ours=ours, theirs=theirs)
    share, beside = took["ours"] / took["theirs"], f"lanekeeper: {took['theirs'] / took['start']:.1f} starts"
    row(
        "`check`, 20 commits, 16 roles, 600 patterns", "0.45 of lanekeeper", f"{share:.2f} of it", share <= 0.45, beside
    )
    return ours


def whole_commands(repo, teammates, last_imported, rounds):
    main = Path(repo.here.root)
    check = gitteam(main, "check", "--base", "start", "--head", last_imported, "--role", "r0")
    took = medians(rounds, check=check, log=Command(["git", "log", "--raw", f"start..{last_imported}"], main))
    count = int(git(main, "rev-list", "--count", f"start..{last_imported}"))
    row(
        f"`check`, {count:,} commits",
        "3 times `git log --raw`",
        f"{(times := took['check'] / took['log']):.2f} times",
        times <= 3,
    )

    def name_anew(command):
        command.argv[-1] = f"{command.argv[-1].rpartition('-')[0]}-{next(fresh_numbers)}"

    spawn = gitteam(main, "spawn", "r1", "--name", "spawned-0", before=name_anew)
    took = medians(rounds, spawn=spawn, add=Command(["git", "worktree", "add", "../added-0"], main, before=name_anew))
    row(
        "`spawn`, without setup",
        "1.3 times `git worktree add`",
        f"{(times := took['spawn'] / took['add']):.2f} times",
        times <= 1.3,
    )

    while len(os.listdir(f"{main}.team")) < 32:
        teammates.append(add_teammate(repo, len(teammates), claims=100))
    each = Command(["sh", "-c", 'for tree in *; do git -C "$tree" status --porcelain; done'], Path(f"{main}.team"))
    took = medians(rounds, status=(status := gitteam(main, "status")), each=each)
    row(
        "`status`, 32 teammates",
        "`git status` in each",
        f"{(times := took['status'] / took['each']):.2f} of it",
        times <= 1,
    )
    return [check, spawn, status]


def peak_memory(repo, teammate, commands):
    main, root = Path(repo.here.root), Path(teammate.checkout.root)
    add_events(repo, teammate, 1)
    commands += [gitteam(main, *args.split()) for args in ("validate", "owner", "log", "show t0", "review t0")]
    commands += [
        gitteam(root, "done"),
        gitteam(main, "land", "t0"),
        gitteam(main, "remove", "t0"),
        gitteam(main, "doctor"),
    ]
    peak, name = max((command.megabytes(), command.argv[1]) for command in commands)
    row(
        f"Peak memory of {len({command.argv[1] for command in commands})} commands",
        "150 MB",
        f"{peak:.0f} MB (`{name}`)",
        peak <= 150,
    )


def growth(folder, rounds):
    """In small repositories, where the guard's own work is all there is."""
    usual = {"patterns": 2000, "claims": 100, "events": 200}
    variants = {"usual": usual} | {key: usual | {key: value * 10} for key, value in usual.items()}
    writes, claims, checks = {}, {}, {}
    for name, size in variants.items():
        repo = build(folder / f"growth-{name}", files=100, commits=20, patterns=size["patterns"])
        teammates = [add_teammate(repo, number, size["claims"]) for number in range(16)]
        add_events(repo, teammates[0], size["events"] - 3 * 16)
        writes[name], claims[name] = hook(repo, teammates[0]), hook(repo, teammates[0], path=None)
        checks[name] = gitteam(Path(repo.here.root), "validate")
    write, claim, check = (medians(rounds, **commands) for commands in (writes, claims, checks))
    for name in usual:
        grown = [took[name] / took["usual"] for took in (write, claim, check)]
        beside = f"a first write: {grown[1]:.1f} times; `validate`: {grown[2]:.1f} times"
        row(
            f"A claimed write with ten times the {name}",
            "1.25 times",
            f"{grown[0]:.2f} times",
            grown[0] <= 1.25 and max(grown) <= 10,
            beside,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=201, help="for quick commands; slow ones get a twentieth")
    parser.add_argument("--only", choices=["guard", "check"], help="just the tool hook's rows, or the short check's")
    args = parser.parse_args()
    with laboratory() as folder:
        print(
            f"Python {sys.version.split()[0]}, {git(folder, 'version')}, {os.cpu_count()} cores, {args.files:,} files\n"
        )
        print("| Work | At most | Measured | | For comparison |\n|---|---|---|---|---|")
        if args.only == "check":
            short_check(folder, args.files, args.rounds)
            return
        repo = build(folder / "large", files=args.files, commits=args.commits, patterns=2000)
        last_imported = git(repo.here.root, "rev-parse", "main")
        teammates = [add_teammate(repo, number, claims=100) for number in range(16)]
        tool_calls(repo, teammates[0], args.rounds)
        merged_claims(folder, args.files, args.rounds)
        if args.only:
            return
        commits(repo, teammates[0], folder, args.rounds)
        git(repo.here.root, "reset", "--quiet", "--hard", last_imported)
        measured = [short_check(folder, args.files, args.rounds)]
        measured += whole_commands(repo, teammates, last_imported, max(1, args.rounds // 20))
        peak_memory(repo, teammates[0], measured)
        growth(folder, args.rounds)


if __name__ == "__main__":
    main()

"""Measure `gitteam ui` in Chromium, for a large team with a long past.

pip install '.[benchmark]' && python tests/benchmarks/the_page.py
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import psutil
from ageing import aged
from repositories import git
from timing import gitteam, laboratory, row

from gitteam.api import Team

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))
from support.page import Terminal, chromium  # noqa: E402

LINES, FILES = 5000, 25
# Resolves once an element is there, and the next frame has been drawn.
DRAWN = """selector => new Promise((drawn) => {
  const afterFrame = () => requestAnimationFrame(() => setTimeout(drawn));
  const look = () => (document.querySelector(selector) ? afterFrame() : setTimeout(look, 10));
  look();
})"""


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def commit(root, files):
    for name, lines in files.items():
        (root / name).write_text("".join(lines))
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "-m", "Work")


def add_teammate(path, name):
    root = Path(Team(path).spawn("api", f"Write {name}", name=name)["worktree"])
    Team(root).declare(intent="Write it", confidence="high", reason="Known", steps=["Edit"], files=["**:all"])
    commit(root, {f"api/{name}.py": ["n = 1\n"]})
    return root


def team_view(path, terminal, teammate, rounds):
    """An event comes before each measurement, so that the page has nothing to reuse."""
    key, status, ours, theirs = terminal.sign_in(), gitteam(path, "status"), [], []

    def ask():
        assert f"view {number}" in json.loads(terminal.request("/api/view/", Authorization=key).text)["html"]

    for number in range(rounds + 1):
        Team(teammate).declare(intent=f"view {number}")
        ours.append(seconds(ask))
        Team(teammate).declare(intent=f"status {number}")
        theirs.append(seconds(status.output))
    view, board = statistics.median(ours[1:]), statistics.median(theirs[1:])
    beside = f"{view:.2f} s against {board:.2f} s"
    row("The page's Team view", "`status`", f"{view / board:.2f} of it", view < board, beside)


def large_diff(page, teammate, rounds, files):
    """The lines are gitteam's own source. Each round changes every file, so that no colours are remembered."""
    sources = sorted((TESTS.parent / "gitteam").rglob("*.py"))
    source = [line for path in sources for line in path.read_text().splitlines(keepends=True)]
    took, each = [], LINES // files
    names = [f"api/{teammate.name}{f'-{position}' if position else ''}.py" for position in range(files)]
    for number in range(rounds):
        parts = [[f"# Round {number}\n", *source[start + 1 : start + each]] for start in range(0, LINES, each)]
        commit(teammate, dict(zip(names, parts, strict=True)))
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(f"/review/{teammate.name}")
        page.evaluate(DRAWN, f'[data-path="{names[-1]}"] [data-at="new:{each}"]')
        took.append(time.perf_counter() - started)
        assert page.locator(".add").count() >= LINES
    middle = statistics.median(took)
    where = "one file" if files == 1 else f"{files} files"
    row(f"A diff of {LINES:,} lines in {where}, until it is drawn", "2 s", f"{middle:.2f} s", middle <= 2)


def change_shown(page, teammate, rounds):
    took = []
    for number in range(rounds):
        page.wait_for_timeout(1000)
        Team(teammate).doubt(f"doubt {number}")
        took.append(seconds(lambda number=number: page.evaluate(DRAWN, f'.doing [title="doubt {number}"]')))
    middle = statistics.median(took)
    row("A change, until the Team view shows it", "2 s", f"{middle:.2f} s", middle <= 2, f"slowest: {max(took):.2f} s")


def cpu_seconds(process):
    """With that of its descendants, whether they have ended or not."""
    total = 0
    for one in [process, *process.children(recursive=True)]:
        try:
            total += sum(one.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def idle(page, terminal, duration):
    server = psutil.Process(terminal.process.pid)
    browser = next(one for one in psutil.Process().children(recursive=True) if one.name().startswith("chromium"))
    page.wait_for_timeout(10_000)
    before = [cpu_seconds(one) for one in (server, browser)]
    page.wait_for_timeout(duration * 1000)
    ours, theirs = (
        100 * (cpu_seconds(one) - was) / duration for one, was in zip((server, browser), before, strict=True)
    )
    assert page.inner_text("#link") == "Live"
    beside = f"gitteam {ours:.1f}%, Chromium {theirs:.1f}%"
    row("An open, idle page", "2% of a core", f"{ours + theirs:.1f}%", ours + theirs < 2, beside)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--teammates", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--idle", type=int, default=240, help="seconds for which the idle page is watched")
    args = parser.parse_args()
    with laboratory() as folder:
        path = aged(folder / "old", args.tasks)
        teammates = [add_teammate(path, f"busy-{number}") for number in range(args.teammates)]
        with Terminal(path, "ui") as terminal:
            team_view(path, terminal, teammates[0], args.rounds)
            with chromium() as browser:
                page = browser.new_page(base_url=terminal.origin)
                page.goto(terminal.new_address())
                page.wait_for_selector("#team")
                change_shown(page, teammates[0], args.rounds)
                idle(page, terminal, args.idle)
                large_diff(page, teammates[1], args.rounds, FILES)
                large_diff(page, teammates[0], args.rounds, 1)


if __name__ == "__main__":
    main()

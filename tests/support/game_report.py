"""pytest hooks that print the seed and the totals of the random games, which xdist's workers play."""

from collections import Counter

from support.modes import SEED

COUNTS = "counts of a random game"
HEADLINES = (
    *("operations", "games", "landings", "moves checked in a fresh clone", "batches"),
    *("refusals", "kills", "flakes", "override", "landings by an override"),
)


def pytest_report_header():
    """At the start too, for a run that never ends."""
    return f"random games: GITTEAM_TEST_SEED={SEED}"


def pytest_terminal_summary(terminalreporter):
    totals, failed = Counter(), 0
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        if counts := dict(getattr(report, "user_properties", ())).get(COUNTS):
            totals.update(counts)
            failed += report.failed
    if not totals:
        return
    milliseconds = totals.pop("milliseconds of CPU") / max(totals["operations"], 1)
    totals["refusals"] = sum(totals[f"{what} refused"] for what in ("commits", "done", "landings"))
    totals["kills"] = totals["kills of done"] + totals["kills of land"]
    terminalreporter.section(f"random games: GITTEAM_TEST_SEED={SEED}")
    for what in HEADLINES:
        terminalreporter.line(f"{totals.pop(what, 0):8} {'overrides' if what == 'override' else what}")
    terminalreporter.line(f"{failed:8} games failed")
    terminalreporter.line(f"{milliseconds:8.0f} ms of CPU for each operation")
    terminalreporter.line(", ".join(f"{what}: {number}" for what, number in sorted(totals.items())))

"""Fitting a report on a screen."""

import pytest

from gitteam.cli.report_view import draw, gist

SAID = "I added it.\n\n## Changes\n" + "- a change that is described at length\n" * 30 + "I couldn't test Safari.\nBye."
PAID = {"usd": 0.5, "at_least_usd": 0.5}


def task(name, outcome="landed", **more):
    needs = [{"message": f"Q1: What of {name}?", "command": f"gitteam answer {name} Q1 TEXT", "details": []}]
    return {
        "name": name,
        "task_id": f"{name}-1",
        "task": "Do it",
        "outcome": outcome,
        "state": "landed",
        "detail": "",
        "summary": "",
        "closing_messages": [SAID],
        "uncertainties": [],
        "verdict": None,
        "diffstat": {"files": ["a"], "added": 3, "removed": 1},
        "seconds": 90,
        "spend": PAID,
        "launches": 1,
        "needs": needs if outcome == "needs-you" else [],
    } | more


def drawn(tasks, width, height):
    outcomes = ("needs-you", "landed", "reverted", "under-way", "dropped")
    totals = {"outcomes": {outcome: sum(one["outcome"] == outcome for one in tasks) for outcome in outcomes}}
    totals |= {"tasks": len(tasks), "landed_added": 3, "landed_removed": 1, "landed_files": 1}
    totals |= {"launches": 1, "seconds": 90, "spend": PAID, "planner_spend": None}
    report = {"since": 0, "target": "main", "tasks": tasks, "totals": totals, "needs": []}
    return draw(report, width, height)


@pytest.mark.parametrize(("width", "height"), [(80, 23), (120, 49)])
@pytest.mark.parametrize("landed", [0, 1, 7, 30, 300])
def test_any_night_fits_and_no_command_is_lost(landed, width, height):
    tasks = [task(f"t{number}", task="日本語 " * 90) for number in range(landed)]
    asking = [task(f"ask{number}", "needs-you") for number in range(4)]

    lines = drawn([*tasks, *asking, task("back", "reverted")], width, height)

    text = "\n".join(map(str, lines))
    assert len(lines) <= height
    assert max(line.cell_len for line in lines) <= width
    assert f"{landed} landed, 4 need you, 1 reverted" in text
    assert [one["name"] for one in asking if one["needs"][0]["command"] not in text] == []
    assert text.endswith("more: gitteam report --all, or gitteam show NAME")


def test_spare_lines_go_to_the_tasks_with_doubts_and_caveats():
    tasks = [task(f"t{number}", closing_messages=["All went well."]) for number in range(14)]
    doubt = {"doubt": "Is it safe?", "evidence": "It is"}

    text = "\n".join(map(str, drawn([*tasks, task("late"), task("unsure", uncertainties=[doubt])], 80, 25)))

    assert text.count("I couldn't test Safari.") == 2


def test_a_report_with_room_leaves_nothing_out_and_reads_no_markup():
    said = "[bold]Done[/bold] \x1b[2J" + "word " * 100 + "end"

    for height in (None, 49):
        text = "\n".join(map(str, drawn([task("api", closing_messages=[said])], 80, height)))

        assert (text.count("word"), "\x1b" in text, "more:" in text) == (100, False, False)
        assert "[bold]Done[/bold]" in text


@pytest.mark.parametrize(
    ("message", "characters", "expected"),
    [
        (SAID, 30, "... I couldn't test Safari."),
        (SAID, 46, "I added it. ... I couldn't test Safari. Bye."),
        ("Done. It has a long story to it. However, v1.2 is slow. Thanks.", 33, "Done. ... However, v1.2 is slow."),
        ("Done.\n**Caveats:**\n- Fractions get cut\nMore words follow here", 30, "Done. ... - Fractions get cut"),
        ("It works. Here is a long middle. That is all.", 28, "It works. ... That is all."),
        ("One sentence that is too long", 5, "One sentence that is too long"),
    ],
)
def test_a_message_is_shortened_to_its_caveats_its_opening_and_its_end(message, characters, expected):
    assert gist(message, characters) == expected

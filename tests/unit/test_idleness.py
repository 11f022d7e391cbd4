"""When an agent counts as lingering or silent, how long a failure is waited for, and how output is kept small."""

import os

import pytest

from gitteam.agent_clis.base import AgentResult
from gitteam.model.state import Delay, DelayKind
from gitteam.rules.allowance import cost_of_launch
from gitteam.rules.idleness import Activity, Idleness
from gitteam.runner.retries import Retries
from gitteam.runner.watcher import MOST_FILE_BYTES, Display, OutputFile, trim

SILENCE = 900


@pytest.mark.parametrize(
    ("activity", "is_finished", "ended_after"),
    [
        (Activity.ANSWERED, False, 10),
        (Activity.AWAITS_BACKGROUND, True, 10),
        (Activity.AWAITS_BACKGROUND, False, SILENCE),
        (Activity.UNKNOWN, True, 30),
        (Activity.UNKNOWN, False, None),
        (Activity.WORKING, True, None),
    ],
)
def test_only_an_agent_with_nothing_left_to_do_is_ended(activity, is_finished, ended_after):
    idleness = Idleness(SILENCE, lambda: is_finished)
    idleness.note(100, activity, shows_life=True)

    assert next((second for second in range(2000) if idleness.lingers(100 + second)), None) == ended_after


def test_an_agent_that_is_woken_gets_its_patience_back():
    idleness = Idleness(SILENCE, lambda: True)
    idleness.note(0, Activity.ANSWERED, shows_life=True)
    idleness.note(9, Activity.WORKING, shows_life=True)

    assert not idleness.lingers(500)
    assert (idleness.is_silent(908), idleness.is_silent(909)) == (False, True)


def test_a_usage_limit_uses_up_no_retry_and_an_implausible_reset_is_an_ordinary_error(monkeypatch):
    monkeypatch.setenv("GITTEAM_RETRY_DELAYS", "5s")
    retries, now = Retries(None), 1_000_000

    def after(reset):
        return retries.delay_after(AgentResult("limit", may_be_retried=True, limit_resets_at=reset), now)

    assert [after(now + 9000) for _ in range(3)] == [Delay(DelayKind.USAGE_LIMIT, now + 9000)] * 3
    assert [after(now - 1), after(now * 1000)] == [Delay(DelayKind.API_ERROR, now + 5), None]


@pytest.mark.parametrize(("total", "before", "cost"), [(3, 1, 2), (1, 1, 0), (0.5, 4, 0.5)])
def test_a_launch_costs_what_it_added_to_the_sessions_total(total, before, cost):
    assert cost_of_launch(total, before) == cost


def test_a_flood_is_cut_in_the_middle_and_its_file_starts_afresh(tmp_path):
    path = tmp_path / "out"
    output = OutputFile(str(path))
    path.write_bytes(b"first\n" + b"x" * (2 * MOST_FILE_BYTES) + b"\nlast\nhalf a li")

    taken = output.take()
    with path.open("ab") as file:
        file.write(b"ne\n")

    assert taken.startswith("first\n") and taken.endswith("\nlast\n") and len(taken) < 3 << 20
    assert (output.take(), output.printed) == ("half a line\n", 2 * MOST_FILE_BYTES + 24)
    assert path.read_bytes() == b"ne\n" and os.path.getsize(f"{path}.old") <= 3 << 20


def test_past_its_limit_the_display_shows_only_the_last_texts():
    shown = []
    display = Display(shown.append)
    for number in range(100_000):
        display.add(str(number))
    display.finish()

    assert len(shown) < 25_000 and shown[0] == "0"
    assert shown[-21].startswith("[it prints too much") and shown[-1] == "99999"


def test_a_long_log_keeps_its_last_whole_lines(tmp_path):
    (path := tmp_path / "log").write_text("".join(f"line {number}\n" for number in range(100)))

    trim(str(path), 40)

    assert path.read_text() == "[earlier output left out]\nline 98\nline 99\n"

import re
from html import unescape
from types import SimpleNamespace

import pytest

from gitteam.model.events import EventKind
from gitteam.model.state import Need, NeedKind
from gitteam.reports import timeline
from gitteam.rules.phases import Moment, spans
from gitteam.rules.progress import needs_human
from gitteam.ui import actions, diffs
from gitteam.ui.access import CODE_SECONDS, Keys
from gitteam.ui.colours import Colours
from gitteam.ui.offers import offer
from gitteam.work.standing import Next, Standing


def test_a_code_works_once_until_it_expires_or_another_is_made():
    now = [0]
    keys = Keys(lambda: now[0])
    assert keys.trade("") is None

    replaced, code = keys.new_code(), keys.new_code()
    assert keys.trade(replaced) is None
    assert keys.trade(code) not in (None, code)
    assert keys.trade(code) is None

    late = keys.new_code()
    now[0] += CODE_SECONDS + 1
    assert keys.trade(late) is None


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('x = "<b>" + y  # &amp;', 'x = "<b>" + y  # &amp;'),
        ("\tx = 1\r", "\tx = 1"),
        ("x = 1  # \x1b[2K", "x = 1  # \\x1b[2K"),
        ("x = 1  # \u202e", "x = 1  # \\u202e"),
    ],
)
def test_a_coloured_line_reads_as_it_is_and_hides_no_character(line, shown):
    about = {"path": "a.py", "blobs": ["0", "1"], "old": [], "new": [line], "removed": [], "added": [1]}

    [(_, [row])] = diffs.plain(about, Colours().palette(is_first=True)).hunks

    assert "<span" in row.html
    assert unescape(re.sub("<[^>]*>", "", str(row.html))) == shown


@pytest.mark.parametrize(("path", "is_coloured"), [("a.py", True), ("a.unheard-of", False)])
def test_a_long_file_is_shown_at_once_and_asked_for_again_only_once(path, is_coloured):
    lines, colours = [f"# {'word ' * 9}"] * 2000, Colours()
    about = {"path": path, "blobs": ["0", "1"], "old": [], "new": lines, "removed": [], "added": range(1, 2001)}
    about |= {"unshown": "", "is_generated": False}

    def answer(changed, is_first):
        palette = colours.palette(is_first=is_first)
        [file, *_], _ = diffs.lay_out(changed, [], diffs.Layout(False, [], []), palette)
        return file.lines_shown, file.is_coloured, palette.ran_out

    assert answer([about], is_first=True) == (2000, False, True)
    assert answer([about], is_first=False) == answer([about], is_first=True) == (2000, is_coloured, False)
    assert answer([about, about | {"path": "b.py"}], is_first=True) == (0, False, False)


@pytest.mark.parametrize(
    ("command", "action", "fields"),
    [
        ("gitteam run api web --land", "resume", [("name", "api"), ("name", "web"), ("land", "1")]),
        ("run gitteam land api", "land", [("name", "api")]),
        ("gitteam done --as api", "done", [("name", "api")]),
        ("gitteam remove api --force", None, None),
        ("gitteam land api; true", None, None),
    ],
)
def test_a_next_command_becomes_a_button_only_if_it_is_known_whole(command, action, fields):
    found = offer(command)

    assert (found and found.action, found and found.fields) == (action, fields)


def test_a_sync_from_the_page_names_the_tasks_that_it_reopened():
    click = SimpleNamespace(sync=lambda: {"remote": "origin", "landed": ["api"], "reopened": ["web"]})

    assert actions._sync(click).details == ["landed: api", "reverted and reopened: web"]


def test_a_tasks_time_is_divided_among_its_phases():
    moments = [
        *(Moment(0, EventKind.SPAWN), Moment(1, EventKind.LAUNCH), Moment(3, EventKind.TELL)),
        *(Moment(10, EventKind.SPEND), Moment(10, EventKind.LAUNCH, True), Moment(14, EventKind.SPEND, True)),
        *(Moment(60, EventKind.APPROVE), Moment(62, EventKind.LANDED), Moment(500, EventKind.REMOVE)),
    ]

    assert spans(moments, [(7, 10), (60, 62)], None, 900) == [
        *(("waiting", 0, 1), ("working", 1, 7), ("gates", 7, 10)),
        *(("judge", 10, 14), ("person", 14, 60), ("gates", 60, 62)),
    ]


def test_a_killed_launch_is_not_counted_as_work_and_the_present_runs_until_now():
    moments = [Moment(0, EventKind.LAUNCH), Moment(50, EventKind.LAUNCH)]

    assert spans(moments, [], "working", 70) == [("waiting", 0, 50), ("working", 50, 70)]


def test_a_wait_for_approval_on_the_forge_is_a_wait_for_a_person_during_and_after_it():
    need = Need(NeedKind.APPROVAL, "its work waits for approval", "gitteam approve api")
    assert timeline._present_phase(Standing("api", Next.MERGE, now=needs_human(need)), runs_now=False) == "person"

    kinds = {0: "done", 2: "pr", 30: "review", 31: "launch", 40: "spend", 42: "reply", 90: "landed"}
    moments = timeline._with_reviewers([Moment(time, kind) for time, kind in kinds.items()])
    assert [span[1:] for span in spans(moments, [], None, 99) if span.phase == "person"] == [(2, 30), (42, 90)]

import time
from types import SimpleNamespace

import pytest

from gitteam.forges.client import ForgeDown, ForgeFailed, NotFound, NotSignedIn, RateLimited
from gitteam.forges.rest import MOST_LOG_CHARACTERS, MOST_PAGES, Reply, Rest, with_log


def listed(*replies):
    waiting = [Reply(*one) for one in replies]
    transport = SimpleNamespace(name="forge", sign_in="sign in", send=lambda *_: waiting.pop(0))
    found = [*Rest(transport, {}).each("rows", int)]
    assert not waiting
    return found


@pytest.mark.parametrize("more", [{"link": '<x>; rel="next"'}, {"x-next-page": "2"}, {"x-total-count": "3"}])
def test_a_list_comes_whole(more):
    assert listed((200, more, "[1, 2]"), (200, {"x-total-count": "3", "x-next-page": ""}, "[3]")) == [1, 2, 3]


def test_an_endless_list_is_an_error():
    with pytest.raises(ForgeFailed, match="more than"):
        listed(*[(200, {"x-next-page": "2"}, "[1]")] * MOST_PAGES)


@pytest.mark.parametrize("reply", [(200, {}, "[]"), (200, {}, "null"), (204, {}, "")])
def test_a_list_may_be_empty(reply):
    assert listed(reply) == []


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((200, {}, ""), ForgeDown),
        ((200, {}, "<html>Sign in to the proxy"), ForgeDown),
        ((200, {}, '{"message": "hm"}'), ForgeDown),
        ((200, {}, "[1, 2"), ForgeDown),
        ((502, {}, "<html>"), ForgeDown),
        ((401, {}, ""), NotSignedIn),
        ((404, {}, ""), NotFound),
        ((403, {"x-ratelimit-remaining": "9"}, '{"message": "no"}'), ForgeFailed),
    ],
)
def test_a_failure_on_a_later_page_never_gives_part_of_the_list(reply, error):
    with pytest.raises(ForgeFailed) as raised:
        listed((200, {"x-next-page": "2"}, "[1]"), reply)

    assert type(raised.value) is error


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((429, {"retry-after": "90"}, ""), 90),
        ((403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1600"}, ""), 600),
        ((429, {"ratelimit-reset": "1030"}, ""), 30),
        ((403, {}, '{"message": "You have exceeded a secondary rate limit"}'), 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(reply, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000)
    with pytest.raises(RateLimited) as raised:
        listed(reply)

    assert raised.value.wait_seconds == seconds


def test_a_short_pause_is_taken_once():
    pause = (429, {"retry-after": "0"}, "")

    assert listed(pause, (200, {}, "[1]")) == [1]
    with pytest.raises(RateLimited):
        listed(pause, pause)


def test_a_long_log_is_cut_to_end_at_its_failure():
    log = "noise\n" * 9999 + "2026-01-01T00:00:00.0Z \x1b[31m2 != 3\x1b[0m\n##[error]exit 1\nCleaning up\n"

    output = with_log("Failed", lambda: log)

    assert output.endswith("noise\n2 != 3\n##[error]exit 1") and len(output) < MOST_LOG_CHARACTERS + 10

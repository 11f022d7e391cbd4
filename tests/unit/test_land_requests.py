import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gitteam.checks.commands import GateResult
from gitteam.checks.pipeline import GateReport
from gitteam.errors import BadInput, CouldNotCheck, Finding, Refusal
from gitteam.git.merges import Change
from gitteam.model.task import Completion, Task
from gitteam.work.landing.requests import Landed, queued, unanswered

FINDING = Finding("gate-failed", "it fails", "fix it", path="caf\udce9", line=3, output="boom", unchecked=True)


@pytest.fixture
def repo(tmp_path):
    return SimpleNamespace(local_dir=str(tmp_path))


@pytest.mark.parametrize("kind", [Refusal, BadInput, CouldNotCheck])
def test_an_error_reaches_the_one_who_waits(repo, kind):
    with queued(repo, ["v1.2-a"]) as [request]:
        [waiting] = unanswered(repo)
        waiting.answer(kind("land", FINDING))

        error = request.outcome()
        assert (waiting.task_id, unanswered(repo)) == ("v1.2-a", [])
    assert (type(error), error.action, error.findings[0].as_json()) == (kind, "land", FINDING.as_json())


def test_a_landing_reaches_the_one_who_waits(repo):
    task = Task("a-1", "a", "coder", "", "team/a", "", "", claims=["caf\udce9"], completions=[Completion("head", "")])
    change, gate = Change("target", "head", "tree", ["x"], []), GateResult("tests", "ok", 1.5, cached=True)
    gates = [gate, replace(gate, finding=FINDING)]
    with queued(repo, [task.id]) as [request]:
        request.answer(Landed(task, "merge", GateReport(change, "coder", task, bool, warnings=[FINDING], gates=gates)))

        landed = request.outcome()

    assert (landed.task, landed.commit, landed.report.change, landed.report.gates[0]) == (task, "merge", change, gate)
    assert landed.report.warnings[0].as_json() == landed.report.gates[1].finding.as_json() == FINDING.as_json()


@pytest.mark.parametrize("content", [b"", b"\x80\x04N.", b"[]", b'{"error": "new"}', b'{"task": 1}'])
def test_a_damaged_answer_counts_as_none(repo, tmp_path, content):
    with queued(repo, ["a-1"]) as [request]:
        next(tmp_path.glob("queue/*.ticket")).with_suffix(".json").write_bytes(content)

        assert (request.outcome(), len(unanswered(repo))) == (None, 1)


def test_threads_that_ask_at_the_same_instant_each_get_a_request(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1)
    everyone = threading.Barrier(4, timeout=20)

    def ask(_):
        with queued(repo, ["a-1"]):
            everyone.wait()
            count = len(unanswered(repo))
            everyone.wait()
        return count

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [4] * 4
    assert list(tmp_path.glob("queue/*")) == []

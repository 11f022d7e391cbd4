"""A seeded night: a long task list, everything that can go wrong with it, and a supervisor that keeps being killed."""

import json
import os
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest

from gitteam.api import Team

from support.agents import alive, until
from support.invariant import check_invariant, workers
from support.model import ApiError, bash
from support.modes import SEED

SIZE = int(os.environ.get("GITTEAM_TEST_NIGHT", "14"))
KILLS = 5 if SIZE >= 50 else 2

TEAM = """\
roles:
  - {name: dev, command: [./agent, '{prompt}']}
  - {name: hasty, command: [./agent, '{prompt}'], timeout: 2s}
  - {name: subscriber}
require: []
shared: [/notes/]
gates: [./gate]
limits: {teammates: 5}
"""
# A task's text is its kind, a file to add its name to, and a teammate that has to begin before it goes on.
AGENT = """\
#!/bin/sh
me=$GITTEAM_TEAMMATE
set -- $(printf '%s\\n' "$1" | sed -n 's/^Your task: <<\\(.*\\)>>.*/\\1/p')
if test -s ~/pids/$me && ps -o args= -p "$(tail -n 1 ~/pids/$me)" | grep -q agent; then echo $me >>~/doubled; fi
echo $$ >>~/pids/$me
case $1 in
  hangs) exec sleep 600;;
  crashes) kill -9 $$;;
  crashes-once) mkdir ~/crashed-$me 2>/dev/null && kill -9 $$;;
  loses-worker) mkdir ~/crashed-$me 2>/dev/null && kill -9 $PPID && exec sleep 600;;
  conflicts) until test -e ~/pids/$3; do sleep 0.1; done;;
esac
if ! git cat-file -e HEAD:work/$me 2>/dev/null; then
  mkdir -p work; echo $1 >work/$me
  test -z "$2" || echo $me >>$2
  git add -A && git commit -qm "Do $me" || exit 1
elif test $1 = conflicts && ! gitteam update; then
  echo $me >>~/conflicts
  grep -v '^[<=>|]\\{7\\}' $2 >~/tmp/$me; cat ~/tmp/$me >$2
  git commit -qam 'Keep both lines' || exit 1
fi
case $1 in
  lingers) gitteam done; exec sleep 600;;
  crashes-after-done) gitteam done; kill -9 $$;;
esac
"""
# For each flaky task it fails the first and the third time that it sees its work.
GATE = """\
#!/bin/sh
! grep -rq '^<<<<<<<' notes || exit 1
for file in $(grep -rlx flaky work 2>/dev/null); do
  echo >>~/gate-runs-${file#work/}
  case $(($(wc -l <~/gate-runs-${file#work/}))) in 1|3) echo $file >>~/flakes; exit 1;; esac
done
"""
NEVER_LAND = {"hangs": "timeout", "crashes": "agent-failed"}
# Each twenty tasks have these, and a night has them at least once.
MISHAPS = ("flaky", "lingers", "crashes-once", "crashes-after-done", "loses-worker", "conflicts")


@dataclass
class Planned:
    name: str
    kind: str
    file: str = ""
    partner: str = ""
    after: list[str] = field(default_factory=list)

    def as_entry(self):
        entry = {"id": self.name, "role": "hasty" if self.kind == "hangs" else "dev", "after": self.after}
        if self.kind == "limited":
            return entry | {"role": "subscriber", "task": f"@@{self.name}@@"}
        files = [self.file] if self.kind == "shares" else []
        return entry | {"task": f"<<{self.kind} {self.file} {self.partner}>>", "files": files}


def plan_night(dice):
    kinds = [*MISHAPS * max(1, SIZE // 20), *list(NEVER_LAND) * max(1, SIZE // 50), "limited", "shares", "shares"]
    kinds += dice.choices(["plain", "shares"], [2, 1], k=max(0, SIZE - len(kinds) - kinds.count("conflicts")))
    dice.shuffle(kinds)
    tasks = []
    for kind in kinds:
        name, second = f"t{len(tasks)}", f"t{len(tasks) + 1}"
        if kind == "conflicts":
            notes = f"notes/{name}"
            tasks += [Planned(name, kind, notes, second), Planned(second, kind, notes, name)]
            continue
        earlier = [task.name for task in tasks[-10:]]
        after = dice.sample(earlier, min(len(earlier), dice.randint(0, 2))) if kind in ("plain", "shares") else []
        file = f"hot/{dice.randrange(max(1, SIZE // 30))}" if kind == "shares" else ""
        tasks.append(Planned(name, kind, file, after=after))
    return tasks


def meets_a_limit(resets, name):
    """The first request meets a subscription's limit, which lasts for five seconds."""

    def step(_):
        resets.append(resets[0] if resets else int(time.time()) + 5)
        if len(resets) > 1 and time.time() >= resets[0]:
            return bash(f"mkdir -p work; echo limited >work/{name}; git add -A; git commit -qm Work")
        limit = {"status": "rejected", "reset": str(resets[0]), "representative-claim": "five_hour"}
        headers = tuple((f"anthropic-ratelimit-unified-{key}", value) for key, value in limit.items())
        return ApiError(429, "rate_limit_error", headers)

    return step


def lines_of(path):
    return path.read_text().split() if path.exists() else []


@pytest.mark.slow
def test_every_task_that_can_land_lands_exactly_once(make_project, home, model):
    dice, resets, began = random.Random(int(SEED.partition("/")[0])), [], time.monotonic()
    tasks = plan_night(dice)
    names, doomed = [task.name for task in tasks], set()
    for task in tasks:
        doomed |= {task.name} if task.kind in NEVER_LAND or doomed.intersection(task.after) else set()
        if task.kind == "limited":
            model.script(task.name, meets_a_limit(resets, task.name))
    landable = [task for task in tasks if task.name not in doomed]
    files = {task.file: "" for task in tasks if task.file}
    project = make_project(TEAM, files | {"agent": AGENT, "gate": GATE})
    (home / "pids").mkdir()
    (home / "tasks.json").write_text(json.dumps([task.as_entry() for task in tasks]))
    env = model.env | {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "not-a-secret"}
    team, checks = Team(project.path), Counter()

    def run():
        return project.json("run", "--tasks", home / "tasks.json", "--land", "--detach", env=env)["pid"]

    def watch(pid, has_come):
        """Check the invariant until the moment has come, or the supervisor has ended."""
        while alive([pid]) and not has_come():
            check_invariant(project, names)
            checks["invariant"] += 1
            time.sleep(dice.uniform(0, 1 + SIZE / 25))

    def landed():
        return {path.name for path in project.path.glob("work/*")}

    def have_crashed():
        """An agent or a worker that crashes waits for a person, whose next `run` tries it again."""
        waiting = {task.name for task in tasks if task.kind in ("crashes-once", "loses-worker")} - landed()
        return waiting <= {item["name"] for item in team.inbox()["items"]}

    pid = run()
    moments = sorted(dice.sample(range(1, len(landable) * 3 // 4), KILLS))
    for moment in moments:
        watch(pid, lambda moment=moment: len(landed()) >= moment and (moment != moments[-1] or have_crashed()))
        if alive([pid]):
            os.kill(pid, signal.SIGKILL)
            until(lambda pid=pid: not alive([pid]))
            checks["kills"] += 1
            checks["agents taken up"] += len(workers(project))
        check_invariant(project, names, patience=0)
        pid = run()
    watch(pid, lambda: False)
    check_invariant(project, names, patience=0)

    in_inbox = {item["name"]: item["kind"] for item in team.inbox()["items"]}
    assert in_inbox == {task.name: NEVER_LAND[task.kind] for task in tasks if task.kind in NEVER_LAND}
    assert landed() == {task.name for task in landable}
    order = project.git("log", "--first-parent", "--reverse", "--format=%(trailers:key=Gitteam-Task,valueonly)").split()
    order = [task_id.rpartition("-")[0] for task_id in order]
    assert sorted(order) == sorted(landed())
    assert [task.name for task in landable for one in task.after if order.index(one) > order.index(task.name)] == []
    for file in files:
        assert sorted(lines_of(project.path / file)) == sorted(task.name for task in landable if task.file == file)
    # No task had two agents at once, and none that went smoothly had two at all.
    assert lines_of(home / "doubled") == []
    for task in (task for task in landable if task.kind == "plain"):
        # Another task's flake may hit its `done`, which sends it back.
        [log] = project.path.glob(f".git/gitteam/tasks/{task.name}-*/run.log")
        assert len(lines_of(home / "pids" / task.name)) <= 1 + log.read_text().count("[gate-failed]"), task
    agents = [int(word) for path in home.glob("pids/*") for word in lines_of(path)]
    assert (workers(project), alive(agents)) == ({}, [])
    met = {name: len(lines_of(home / name)) for name in ("conflicts", "flakes")} | {"usage limit": len(resets) - 1}
    assert all(met.values()) and checks["kills"] >= KILLS - 1
    print(f"seed {SEED}: {len(order)} of {len(tasks)} landed in {time.monotonic() - began:.0f} s; {met | checks}")
    print(dict(Counter(task.kind for task in tasks)), f"{len(agents)} launches")

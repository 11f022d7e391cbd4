"""The script that stands in for `claude` in `gitteam demo --ui`: as a teammate, the judge or the planner.

It prints the few events that gitteam reads, and calls no model.
"""

import json
import os
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from gitteam.api import GitteamError, Refusal, Team
from gitteam.cli.demo_shop import TASKS, VERDICTS, Edit, Script
from gitteam.model.names import TEAMMATE_VARIABLE

_CHATTER_LINES, _CHATTER_SECONDS = 80, 3
_COMMENT_FORMS = {".py": "# {}", ".js": "// {}", ".css": "/* {} */", ".md": "<!-- {} -->"}


def main() -> None:
    prompt = sys.stdin.read()
    if name := os.environ.get(TEAMMATE_VARIABLE):
        _work(name, prompt)
    elif "the judge of a change" in prompt:
        time.sleep(1)
        _end(0.14, structured_output=_verdict(prompt))
    else:
        _end(0.35, structured_output=_plan())


def _work(name: str, prompt: str) -> None:
    team = Team(".")
    task = team.show(name)
    script = TASKS.get(name) or _any_task(name, task["role"], task["task"])
    counter = Path(_git("rev-parse", "--git-path", "demo-launches"))
    earlier = int(counter.read_text()) if counter.exists() else 0
    counter.write_text(str(earlier + 1))
    hook = f"{_git('rev-parse', '--git-common-dir')}/gitteam/claude-hook"
    started = json.dumps({"hook_event_name": "SessionStart", "session_id": name, "cwd": os.getcwd()})
    env = os.environ | {"CLAUDE_PROJECT_DIR": os.getcwd()}
    subprocess.run([hook, "SessionStart"], input=started.encode(), env=env, stdout=subprocess.DEVNULL, check=False)
    try:
        said = _take_turn(team, script, earlier, prompt)
    except GitteamError as error:
        _say(said := str(error))
    except KeyboardInterrupt:
        said = "I was stopped."
    # A resumed session reports all that it has cost so far.
    _end(script.cost * (1 + 0.4 * earlier), result=said, session_id=name)


def _take_turn(team: Team, script: Script, earlier: int, prompt: str) -> str:
    if not earlier:
        _say(f"I will read the code first. My aim: {script.intent.lower()}.")
        files = [f"{pattern}:{why}" for pattern, why in script.reasons.items()]
        reason = "The change is small, and the code is easy to follow"
        team.declare(intent=script.intent, confidence="high", reason=reason, steps=script.steps, files=files)
    else:
        _catch_up(team)
    comments = re.findall(r"(?m)^\s*([\w./-]+):(\d+): (.+)\n(?:.+\n)*?\s+\(the line reads: ", prompt)
    for path, line, text in sorted(comments, key=lambda comment: -int(comment[1])):
        _note(path, int(line), f"As the review says: {text}")
    for edit in script.rounds[earlier] if earlier < len(script.rounds) else []:
        _edit(edit)
    if "rejected the work" in prompt and not _git("status", "--porcelain"):
        _note(script.rounds[0][0][0], 1, "Gone over once more, after the review.")
    _commit(script.intent if not earlier else "Act on what was said")
    if not earlier:
        team.step(1)
        if script.doubt:
            team.resolve(team.doubt(script.doubt[0])["id"], script.doubt[1])
        if script.question:
            team.step(2)
            team.ask(script.question)
            return _say("I need an answer before I can finish.")
        for line in islice(cycle(script.chatter), _CHATTER_LINES):
            _say(line)
            time.sleep(_CHATTER_SECONDS)
        _catch_up(team)
    _say("Running gitteam done")
    team.done(steps="all", summary=script.summary)
    return _say(f"The gates pass. {script.summary}")


def _catch_up(team: Team) -> None:
    """Merge the target in. The demo's one conflict is between two ways to work out the cart's total."""
    try:
        team.update()
    except Refusal:
        for path in map(Path, _git("diff", "--name-only", "--diff-filter=U").splitlines()):
            _say(f"Settling the conflict in {path}")
            text = re.sub(r"(?m)^(<{7}|={7}|>{7}).*\n", "", path.read_text())
            text = re.sub(r"  const total = .*\n", "", text)
            path.write_text(text.replace("  return {", "  const total = goods + shipping + wrapping;\n  return {"))
        _commit("Settle the conflict")


def _edit(edit: Edit) -> None:
    path, old, new = Path(edit[0]), edit[1], edit[2]
    _say(f"Editing {path}")
    text = path.read_text() if path.exists() else ""
    path.write_text(text.replace(old, new, 1) if old else text + new)
    time.sleep(0.4)


def _note(file: str, line: int, text: str) -> None:
    """A script cannot act on a comment, so it writes it above its line."""
    if (path := Path(file)).is_file() and (lines := path.read_text().splitlines(keepends=True))[line - 1 :]:
        _say(f"Editing {path}")
        indent = lines[line - 1].removesuffix(lines[line - 1].lstrip()).strip("\n")
        lines.insert(line - 1, f"{indent}{_COMMENT_FORMS.get(path.suffix, '{}').format(text)}\n")
        path.write_text("".join(lines))


def _commit(message: str) -> None:
    _git("add", "--all")
    # A commit that would conflict with another teammate's is refused once.
    for _ in range(2):
        _git("commit", "--quiet", "--message", message)


def _any_task(name: str, role: str, task: str) -> Script:
    """What a visitor's own task comes to: a note in the role's folder."""
    path = f"{role}/{name}.md"
    edits = [(path, "", f"# To do\n\n{task}\n")]
    summary = "I am a script, so I only wrote the task down."
    return Script(
        role, task, " ".join(task.split()[:10]), ["Write it down"], {path: "the task"}, [edits], summary, 0.18
    )


def _verdict(prompt: str) -> dict[str, object]:
    for path, text, score, message in VERDICTS:
        lines = [number for number, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line]
        if lines and f"+++ b/{path}" in prompt:
            return {
                "score": score,
                "findings": [{"path": path, "line": lines[0], "message": message}] if message else [],
            }
    return {"score": 9, "findings": []}


def _plan() -> dict[str, object]:
    tasks = [
        {"id": "export-api", "role": "api", "task": "Add a function that writes an order as CSV."},
        {"id": "export-button", "role": "web", "task": "Add a button that downloads it.", "after": ["export-api"]},
    ]
    return {"tasks": tasks, "notes": "The demo's planner is a script, and gives these tasks for any goal."}


def _git(*words: str) -> str:
    return subprocess.run(["git", *words], capture_output=True, text=True, check=False).stdout.strip()


def _say(text: str) -> str:
    print(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}), flush=True)
    return text


def _end(dollars: float, **fields: object) -> None:
    print(json.dumps({"type": "result", "subtype": "success", "total_cost_usd": round(dollars, 2), **fields}))


if __name__ == "__main__":
    main()

"""Entry point of the Codex hooks. Only the agents that gitteam launches get them."""

from __future__ import annotations

import os

from gitteam.errors import CouldNotCheck, Finding
from gitteam.guards.claude import entry, tools
from gitteam.guards.claude.payload import Call, Reply
from gitteam.ledger.local import STARTED_SESSION, Sessions, TaskFiles
from gitteam.model.names import TRANSCRIPT_NOTE
from gitteam.sandbox import client
from gitteam.vendor_sandbox import drop_finished_picks
from gitteam.work.identity import Teammate

_IN_A_SANDBOX = (
    "Your commands run in a sandbox, and nobody can approve leaving it. git and gitteam work in there."
    " When git says that it is unable to create packed-refs.lock and goes on, nothing is wrong."
    " gitteam done can take minutes: poll it until it exits, and do not start it twice."
)


class CodexCall(Call):
    # Codex runs a hook in the user's shell. If a start-up file prints anything, it takes a denial in JSON for prose.
    refuses_by_exit_code = True

    @property
    def tool_started(self) -> float:
        """Codex does not say how long a command took, so the time of the latest call stands for its start."""
        return float(Sessions(self.repo).noted(self.session, "PreToolUse") or self.began)


def run() -> None:
    entry.run(main)


def main() -> int:
    return entry.answer(CodexCall, _dispatch)


def _dispatch(call: Call, reply: Reply) -> None:
    _note_fired(call)
    if (call.event, call.tool) == ("PreToolUse", "apply_patch"):
        _before_patch(call, reply)
        return
    if call.tool.endswith("spawn_agent"):
        call.tool = "Agent"
    if call.event == "SessionStart" and isinstance(call.actor, Teammate):
        reply.context.append(_IN_A_SANDBOX)
    if (call.tool == "Bash" or call.event == "Stop") and isinstance(call.actor, Teammate):
        drop_finished_picks(call.actor.checkout.git_dir)
    entry.dispatch(call, reply)
    if (call.event, call.tool) == ("PreToolUse", "Bash") and isinstance(call.actor, Teammate):
        _keep_branch_folder(call, call.actor)


def _keep_branch_folder(call: Call, actor: Teammate) -> None:
    """git gc removes the folder of the branch once its refs are packed, and a commit in the sandbox cannot make it."""
    heads = f"{call.repo.common_dir}/refs/heads"
    for _, task_id, _, branch in call.caller.guard_cache.live_tasks:
        if task_id == actor.task_id and os.path.isdir(heads):
            os.makedirs(os.path.dirname(f"{heads}/{branch}"), exist_ok=True)


def _note_fired(call: Call) -> None:
    """Leave proof for the launch, which looks for it: Codex skips a hook that it does not trust without a word."""
    sessions = Sessions(call.repo)
    if call.event in ("SessionStart", "PreToolUse"):
        sessions.note(call.session, call.event, str(call.began))
    if call.event == "SessionStart" and isinstance(call.actor, Teammate):
        sessions.note(call.session, TRANSCRIPT_NOTE, _transcript(call, call.actor))
        TaskFiles(call.repo, call.actor.task_id).write(STARTED_SESSION, call.session)


def _transcript(call: Call, actor: Teammate) -> str:
    """Return the transcript's path as it is outside the role's sandbox, in which Codex has a folder of its own."""
    path: str = call.payload.get("transcript_path") or ""
    if client.asked_from is None:
        return path
    from gitteam.sandbox.orders import PRIVATE

    return f"{actor.checkout.git_dir}/{PRIVATE}/.codex/sessions/{path.rpartition('/sessions/')[2]}"


def _before_patch(call: Call, reply: Reply) -> None:
    from gitteam.guards.codex.patch import read_patch
    from gitteam.guards.write_check import check_edits, check_write

    if not (sections := read_patch(call.tool_input["command"])):
        hint = "start each file's part with *** Add File:, *** Update File: or *** Delete File:"
        raise CouldNotCheck("write", Finding("guard-failed", "the patch names no file", hint, unchecked=True))
    # All paths first, since a patch is refused as a whole and must then have claimed nothing.
    tools.pass_on(call, reply, check_write(call.caller, [section.path for section in sections]))
    if call.caller.guard_cache.policy.claims_merge:
        edits = [(section.path, edit) for section in sections if (edit := section.edit)]
        tools.pass_on(call, reply, check_edits(call.caller, edits))

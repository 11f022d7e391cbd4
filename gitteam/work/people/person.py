"""Tell a person from an agent, and put the person's name and signature to a decision."""

import os
from dataclasses import dataclass, replace

from gitteam.errors import Finding, Refusal
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.ledger import signatures
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.task import Decision
from gitteam.text import listed, quoted
from gitteam.work.actor import TEAMMATE_VARIABLE, session_teammate

JUDGE_VARIABLE = "GITTEAM_JUDGE"
_AGENT_VARIABLES = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", TEAMMATE_VARIABLE, JUDGE_VARIABLE)


def sign_of_agent(snapshot: Snapshot) -> str | None:
    """What shows that an agent started this command, if anything does."""
    if variable := next((name for name in _AGENT_VARIABLES if os.environ.get(name)), None):
        return f"{variable} is set"
    running = {TaskFiles(snapshot.repo, task.id).live_process(): task.name for task in snapshot.state.live()}
    if set(running) - {None}:
        import psutil

        for ancestor in psutil.Process().parents():
            if ancestor.pid in running:
                return f"the agent of {quoted(running[ancestor.pid])} started it"
    return None


def require_person(snapshot: Snapshot, verb: str) -> None:
    if sign := sign_of_agent(snapshot):
        message = f"only a person can {verb}, and this is an agent's session ({sign})"
        hint = "ask a person to run gitteam inbox in a terminal of their own"
        raise Refusal(verb, Finding("human-only", message, hint))


def refuse_teammates(repo: Repo, action: str) -> None:
    """For what a person or the lead may do. A teammate could pick its own judge's program, or multiply itself."""
    if acting := session_teammate(repo) or (os.environ.get(JUDGE_VARIABLE) and "the judge"):
        message = f"{quoted(acting)} is an agent of the team, and cannot {action}"
        raise Refusal(action, Finding("lead-only", message, "finish your own task; the lead or a person does this"))


@dataclass(frozen=True)
class Person:
    """`key` is the SSH key file to sign with, if any."""

    name: str
    key: str | None

    @classmethod
    def identify(cls, snapshot: Snapshot, key: str | None) -> "Person":
        """Under `approvers` the name is the one listed for the key, and git's SSH signing key is the default."""
        repo, team = snapshot.repo, snapshot.team
        if not team.approvers:
            return cls(_git_identity(repo), key)
        where = team.at(team.key_lines["approvers"])
        key = key or _git_signing_key(repo)
        if key is None:
            message = f"a decision counts only when one of the approvers signs it ({where})"
            raise Refusal("decide", Finding("unsigned-decision", message, "add --sign-key FILE, your SSH key"))
        public = signatures.public_key(key)
        for line in team.approvers:
            if public in line.split():
                return cls(line.split()[0].split(",")[0], key)
        message = f"{quoted(key)} is not the key of an approver ({where})"
        hint = f"have one of them decide: {listed([line.split()[0] for line in team.approvers])}"
        raise Refusal("decide", Finding("not-an-approver", message, hint))

    def put_name_to(self, snapshot: Snapshot, task_id: str, decision: Decision) -> Decision:
        named = replace(decision, by=self.name)
        if self.key is None:
            return named
        signed = replace(named, signature=signatures.sign(task_id, named, self.key))
        approvers, cache = snapshot.team.approvers, Cache(snapshot.repo.local_dir)
        if approvers and not signatures.is_signed_by_approver(task_id, signed, approvers, cache):
            message = f"the signature made with {quoted(self.key)} does not verify for {quoted(self.name)}"
            raise Refusal("decide", Finding("not-an-approver", message, "check that line of approvers"))
        return signed


def _git_identity(repo: Repo) -> str:
    import getpass

    return repo.config.get("user.email") or repo.config.get("user.name") or getpass.getuser()


def _git_signing_key(repo: Repo) -> str | None:
    path = os.path.expanduser(repo.config.get("user.signingkey", ""))
    return path if repo.config.get("gpg.format") == "ssh" and os.path.isfile(path) else None

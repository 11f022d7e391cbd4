"""Sign and verify decisions with SSH keys. With `approvers`, only a decision that one of them signed counts."""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.ledger.reviewed import Fingerprint
from gitteam.model.task import Decision
from gitteam.text import quoted

NAMESPACE = "gitteam-decision"
_SIGNED_CHANGE = "\nSigned-Change: "


def payload(task_id: str, decision: Decision) -> bytes:
    """Return the bytes to sign. They name the task, so that a signature cannot be moved to another."""
    fields = ("kind", "by", "at", "subject", "text", "rule", "paths", "amounts")
    signed = {"task": task_id} | {name: getattr(decision, name) for name in fields}
    return json.dumps(signed, sort_keys=True).encode()


def sign(task_id: str, decision: Decision, key: str, fingerprint: Fingerprint | None = None) -> str:
    """Sign a decision. `key` is a private key's file, or a public one's if ssh-agent has the private key.

    The `fingerprint` of its commit gets a second signature, after the first, where earlier releases ignore it.
    """
    signed = [decision, *([_on_change(decision, fingerprint)] if fingerprint else [])]
    # The payload goes in a file: on a desktop, OpenSSH asks for a passphrase on the terminal only if stdin is one.
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/decision-{number}" for number in range(len(signed))]
        for file, one in zip(files, signed, strict=True):
            Path(file).write_bytes(payload(task_id, one))
        _with_key(key, "-Y", "sign", "-n", NAMESPACE, *files)
        return f"{_SIGNED_CHANGE}{fingerprint}\n".join(Path(f"{file}.sig").read_text().strip() for file in files)


def signed_fingerprints(
    repo: Repo, task_id: str, decisions: Sequence[Decision], approvers: Sequence[str]
) -> list[Fingerprint]:
    """List the fingerprints that an approver signed along with these decisions."""
    found = []
    for decision in decisions:
        text, _, signature = decision.signature.partition(_SIGNED_CHANGE)[2].partition("\n")
        if fingerprint := Fingerprint.parse(text):
            signed = replace(_on_change(decision, fingerprint), signature=signature)
            if is_signed_by_approver(task_id, signed, approvers, Cache(repo.local_dir)):
                found.append(fingerprint)
    return found


def _on_change(decision: Decision, fingerprint: Fingerprint) -> Decision:
    return Decision("fingerprint", decision.by, decision.at, decision.subject, str(fingerprint))


def public_key(key: str) -> str:
    """Return a key's base64 form, as in `approvers`. The .pub file is tried first, since it needs no passphrase."""
    if os.path.isfile(path := key if key.endswith(".pub") else f"{key}.pub"):
        with open(path, errors="replace") as file:
            if len(words := file.readline().split()) > 1:
                return words[1]
    return _with_key(key, "-y").split()[1]


def is_signed_by_approver(task_id: str, decision: Decision, approvers: Sequence[str], cache: Cache) -> bool:
    """True if the decision is signed with the key that `approvers` lists for `decision.by`."""
    if not decision.signature:
        return False
    decision = decision.as_signed()
    message, signers = payload(task_id, decision), "\n".join(approvers) + "\n"
    key = "signed-" + hashlib.sha256(ascii((message, signers, decision.signature)).encode()).hexdigest()
    if cache.get(key):
        return True
    with tempfile.NamedTemporaryFile("w") as allowed, tempfile.NamedTemporaryFile("w") as signature:
        print(signers, file=allowed, flush=True)
        print(decision.signature, file=signature, flush=True)
        verify = ["-Y", "verify", "-n", NAMESPACE, "-f", allowed.name, "-s", signature.name]
        result = _ssh_keygen([*verify, "-I", decision.by], message, "verify a decision")
    if result.returncode == 0:
        cache.put(key, True)
    return result.returncode == 0


def _with_key(key: str, *arguments: str) -> str:
    result = _ssh_keygen(["-f", key, *arguments], None if os.isatty(0) else b"", "sign the decision")
    if result.returncode != 0:
        message, output = f"ssh-keygen cannot use {quoted(key)}", result.stderr.decode(errors="replace").strip()
        raise BadInput("sign the decision", Finding("bad-key", message, "give your SSH key's file", output=output))
    return result.stdout.decode().strip()


def _ssh_keygen(arguments: list[str], stdin: bytes | None, action: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", *arguments], input=stdin, capture_output=True, check=False)
    except OSError as error:
        finding = Finding("no-ssh-keygen", f"ssh-keygen: {error.strerror}", "install OpenSSH", unchecked=True)
        raise CouldNotCheck(action, finding) from None

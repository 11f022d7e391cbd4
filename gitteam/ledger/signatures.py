"""With `approvers`, a human's decision counts only if one of them signed it with SSH."""

import hashlib
import json
import subprocess
import tempfile
from collections.abc import Sequence

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.cache import Cache
from gitteam.rules.task import Decision

NAMESPACE = "gitteam-decision"


def payload(task_id: str, decision: Decision) -> bytes:
    """The signed bytes. They name the task, so that a signature cannot be moved to another."""
    fields = ("kind", "by", "at", "subject", "text", "rule", "paths", "amounts")
    signed = {"task": task_id} | {name: getattr(decision, name) for name in fields}
    return json.dumps(signed, sort_keys=True).encode()


def is_signed_by_approver(task_id: str, decision: Decision, approvers: Sequence[str], cache: Cache) -> bool:
    """The key must be the one listed for `decision.by`: any other approver's will not do."""
    if not decision.signature:
        return False
    message, signers = payload(task_id, decision), "\n".join(approvers) + "\n"
    key = "signed-" + hashlib.sha256(ascii((message, signers, decision.signature)).encode()).hexdigest()
    if cache.get(key):
        return True
    with tempfile.NamedTemporaryFile("w") as allowed, tempfile.NamedTemporaryFile("w") as signature:
        print(signers, file=allowed, flush=True)
        print(decision.signature, file=signature, flush=True)
        verify = ["ssh-keygen", "-Y", "verify", "-n", NAMESPACE, "-f", allowed.name, "-s", signature.name]
        try:
            result = subprocess.run([*verify, "-I", decision.by], input=message, capture_output=True, check=False)
        except OSError as error:
            finding = Finding("no-ssh-keygen", f"ssh-keygen: {error.strerror}", "install OpenSSH", unchecked=True)
            raise CouldNotCheck("verify a decision", finding) from None
    if result.returncode == 0:
        cache.put(key, True)
    return result.returncode == 0

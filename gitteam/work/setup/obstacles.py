"""Find what would keep a role's agent from declaring or committing under `run`."""

import shutil

from gitteam.agent_clis import cli_of
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.probing import what_a_commit_needs
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.rules.environment import is_restricted, visible_to
from gitteam.team.model import Role
from gitteam.text import quoted


def commit_obstacles(snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
    """Look at the agent's own settings, and at git as the role's shell would find it in `checkout`."""
    findings = cli_of(role).commit_obstacles(snapshot, role, checkout)
    env = visible_to(role, outside_git_environment())
    whose = f" in the environment of role {quoted(role.name)}" if is_restricted(role) else ""
    has_identity, signer = what_a_commit_needs(checkout.root, env)
    if not has_identity:
        hint = "run git config user.name NAME, and git config user.email ADDRESS"
        findings.append(Finding(CANNOT_COMMIT, f"git has no name and address to commit with{whose}", hint))
    if signer and not shutil.which(signer, path=env.get("PATH")):
        message = f"git signs each commit with {quoted(signer)}, which was not found{whose}"
        findings.append(Finding(CANNOT_COMMIT, message, "install it, or run git config commit.gpgsign false"))
    return findings

"""Which variables and files a role's processes may see: its agent, and the gate commands that run its code."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from gitteam.team.model import Role

# Shells read the files that these name, which could export anything again.
_START_UP_FILES = ("BASH_ENV", "ENV")
# Below level 1, bash takes itself for a remote login and reads ~/.bashrc. zsh reads $ZDOTDIR/.zshenv always.
_NO_START_UP_FILES = {"SHLVL": "1", "ZDOTDIR": "/dev/null"}

_NAMES = (
    ".env*",
    "*.env",
    "*.env.*",
    ".dev.vars",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".aws",
    ".ssh",
    "id_rsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.jks",
    "*.key",
    "*.p12",
    "*.pem",
    "*.pfx",
    "*.tfstate*",
    "*.tfvars",
    "*credential*",
    "*secret*",
    "service-account*.json",
    "settings.local.json",
)


def is_restricted(role: Role) -> bool:
    return role.env_allow is not None or bool(role.env_deny)


def visible_to(role: Role | None, environment: Mapping[str, str]) -> dict[str, str]:
    if role is None or not is_restricted(role):
        return dict(environment)
    allowed = environment if role.env_allow is None else named_by(role.env_allow, environment)
    denied = named_by((*role.env_deny, *_START_UP_FILES), environment)
    return {name: value for name, value in allowed.items() if name not in denied} | _NO_START_UP_FILES


def named_by(patterns: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for pattern in patterns for name, value in environment.items() if fnmatchcase(name, pattern)}


def is_withheld(role: Role | None, path: str) -> bool:
    restricted = role is not None and is_restricted(role)
    return restricted and any(fnmatchcase(part, name) for part in path.lower().split("/") for name in _NAMES)

"""Files that usually hold secrets, which a role with a filtered environment must not be handed."""

from fnmatch import fnmatchcase

from gitteam.rules.environment import is_restricted
from gitteam.team.model import Role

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


def is_withheld(role: Role | None, path: str) -> bool:
    restricted = role is not None and is_restricted(role)
    return restricted and any(fnmatchcase(part, name) for part in path.lower().split("/") for name in _NAMES)

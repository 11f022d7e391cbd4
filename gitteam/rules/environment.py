"""Hide a forge's tokens from every role, and other secrets from a role that sets `env_allow` or `env_deny`.

That role's agent and the gates that run its code get a filtered environment, and no copies of files that look secret.
Also says which variables a remembered pass depends on.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from gitteam.model.names import AGENT_VARIABLES, SANDBOX_VARIABLE
from gitteam.team.model import Role

# With one of these, an agent could approve or merge its own work.
FORGE_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GLAB_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN"),
    *("GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN"),
)
# A shorter value is no real token, and may be any word.
_SHORTEST_TOKEN = 8

# Shells read the files that these name, which could export anything again.
_START_UP_FILES = ("BASH_ENV", "ENV")
# Below level 1, bash takes itself for a remote login and reads ~/.bashrc. zsh reads $ZDOTDIR/.zshenv always.
_NO_START_UP_FILES = {"SHLVL": "1", "ZDOTDIR": "/dev/null"}

# These describe a shell, a terminal or an agent's session, or gitteam sets them. Any other may change a gate's answer.
_OF_A_SESSION = (
    *("_", "PWD", "OLDPWD", "SHLVL", "SHELL", "LOGNAME", "PS1", "VIRTUAL_ENV_PROMPT", "GPG_TTY", "XDG_SESSION_ID"),
    *(
        "TERM",
        "TERM_PROGRAM*",
        "TERM_SESSION_ID",
        "COLORTERM",
        "COLUMNS",
        "LINES",
        "WINDOWID",
        "STY",
        "TMUX",
        "TMUX_PANE",
    ),
    *("ITERM_*", "KITTY_*", "WEZTERM_*", "ALACRITTY_*", "KONSOLE_*", "GNOME_TERMINAL_*", "WT_SESSION", "VSCODE_*"),
    *("SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "STARSHIP_SESSION_KEY", "DIRENV_*"),
    *(
        "CLAUDECODE",
        "CLAUDE_CODE_*",
        "CLAUDE_PID",
        "CLAUDE_EFFORT",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_ENV_FILE",
        "CLAUDE_TMPDIR",
        "AI_AGENT",
    ),
    *("CLAUDE_PLUGIN_*", "GIT_EDITOR", "COREPACK_ENABLE_AUTO_PIN", "NoDefaultCurrentDirectoryInExePath"),
    *(*AGENT_VARIABLES, "GEMINI_CLI_*", "OPENCODE_PID", "AGENT", "CODEX_*"),
    *("GITTEAM_TEAMMATE", "GITTEAM_LAUNCHED_FOR", "GITTEAM_STARTED_IN", "GITTEAM_HIDDEN_VARIABLES"),
    "GITTEAM_RELAY",
    *("GITTEAM_WORKTREE", "GITTEAM_PORT", "GITTEAM_PORT_LAST", "GITTEAM_PROJECT", "COMPOSE_PROJECT_NAME"),
)

# A role with a sandbox gets none of these unless its `env_allow` lists them.
_CREDENTIALS = (
    *("AWS_*", "AZURE_*", "ARM_*", "CLOUDSDK_*", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "KUBECONFIG"),
    *("*_TOKEN", "*SECRET*", "*PASSWORD*", "*_PRIVATE_KEY", "*_ACCESS_KEY", "*_API_KEY"),
    *("SSH_AUTH_SOCK", "GIT_CONFIG_GLOBAL"),
)
# A `command` keeps these, as any may be its model's key. A known CLI is given its own when it is launched.
_OF_THE_MODEL = ("ANTHROPIC_*", "CLAUDE_CODE_*", "*_API_KEY")

_SECRET_FILES = (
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
    return _has_filter(role) or role.sandbox is not None


def _has_filter(role: Role) -> bool:
    return role.env_allow is not None or bool(role.env_deny)


def environment_filter(role: Role | None) -> tuple[object, ...]:
    """Return a key that is equal for roles whose gates see the same variables and files."""
    if role and role.sandbox:
        return role.env_allow, role.env_deny, role.sandbox
    return (role.env_allow, role.env_deny) if role else (None, ())


def visible_to(role: Role | None, environment: Mapping[str, str]) -> dict[str, str]:
    """Filter an environment for a role. A restricted role's shells also read no start-up files.

    A forge's token passes only if `env_allow` spells out its name.
    """
    hidden = set(FORGE_TOKENS) - set(role.env_allow or () if role else ())
    environment = {name: value for name, value in environment.items() if name not in hidden}
    if role is None or not is_restricted(role):
        return environment
    allowed = environment if role.env_allow is None else named_by(role.env_allow, environment)
    denied = named_by((*role.env_deny, *_START_UP_FILES), environment)
    if role.sandbox and role.env_allow is None:
        of_model = named_by(_OF_THE_MODEL if role.command else (), environment)
        denied |= {name: "" for name in named_by(_CREDENTIALS, environment) if name not in of_model}
    added = _NO_START_UP_FILES | ({SANDBOX_VARIABLE: "1"} if role.sandbox else {})
    return {name: value for name, value in allowed.items() if name not in denied} | added


def without_tokens(text: str, environment: Mapping[str, str]) -> str:
    """Mask the forges' tokens in text that is on its way to an agent, a log or the ledger."""
    for name in FORGE_TOKENS:
        if len(token := environment.get(name, "").strip()) >= _SHORTEST_TOKEN:
            text = text.replace(token, "***")
    return text


def swaying_gates(environment: Mapping[str, str]) -> dict[str, str]:
    """Keep the variables that may change a gate's answer."""
    of_session = named_by(_OF_A_SESSION, environment)
    return {name: value for name, value in environment.items() if name not in of_session}


def named_by(patterns: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Keep the variables whose names match one of the patterns."""
    return {name: value for pattern in patterns for name, value in environment.items() if fnmatchcase(name, pattern)}


def is_withheld(role: Role | None, path: str) -> bool:
    """True if the role filters its environment and the path looks like a file of secrets."""
    return role is not None and _has_filter(role) and looks_secret(path)


def looks_secret(path: str) -> bool:
    return any(fnmatchcase(part, name) for part in path.lower().split("/") for name in _SECRET_FILES)

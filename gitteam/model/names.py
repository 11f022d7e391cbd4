"""Names that several layers must spell alike. It imports nothing, so the hot path can use it."""

LEDGER_BRANCH = "gitteam/ledger"
LEDGER_REF = f"refs/heads/{LEDGER_BRANCH}"
# Follows the ledger's branch, where a clean-up of branches does not reach.
LEDGER_BACKUP_REF = "refs/gitteam/ledger-backup"
# Keeps reviewed commits in this clone. It is never pushed.
REVIEWED_REF = "refs/gitteam/reviewed"
# The git config key that names the remote through which this clone shares its ledger.
REMOTE_KEY = "gitteam.remote"
RECORDS = ".gitteam/tasks"
CONFIDENCES = ("low", "medium", "high")
MOST_CLAIM_TRAILERS = 20
# The longest line that commit linters usually accept.
MESSAGE_WIDTH = 72

# gitteam sets these for the agents that it starts.
TEAMMATE_VARIABLE = "GITTEAM_TEAMMATE"
JUDGE_VARIABLE = "GITTEAM_JUDGE"
# Set for the agents, setup and gates of a role that has a sandbox.
SANDBOX_VARIABLE = "GITTEAM_SANDBOX"
# A confined agent's mailbox for gitteam's commands and hooks, and the sign of a process that carries one out.
RELAY_VARIABLE = "GITTEAM_RELAY"
RELAYED_VARIABLE = "GITTEAM_RELAYED_FROM"
# The file, under the git dir, that an includeIf names to turn the hooks on in one worktree.
INCLUDED_CONFIG = "gitteam/teammate.config"
# Starts the folder name of each worktree in which gates run. No teammate's name starts with a dot.
SCRATCH_PREFIX = ".gates-"

# The kind of note on a session that holds the path of its transcript.
TRANSCRIPT_NOTE = "transcript"

# Agent CLIs set these for the commands that they run. The first kind holds the session's id.
# In a Codex subagent's shell, only CODEX_SESSION_ID is the id that hooks get. Older releases set only the thread's.
SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID")
# CLAUDECODE is not one: IDE extensions set it in a person's terminal too.
CLAUDE_CODE_VARIABLES = ("CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID")
# Those of the CLIs that gitteam runs only as a role's `command`.
COMMAND_CLI_VARIABLES = ("GEMINI_CLI", "OPENCODE", "CURSOR_AGENT", "QWEN_CODE", "COPILOT_CLI")
AGENT_VARIABLES = ("CLAUDE_CODE_CHILD_SESSION", *SESSION_VARIABLES, *COMMAND_CLI_VARIABLES)


def record_path(task_id: str) -> str:
    return f"{RECORDS}/{task_id}.yaml"


def claims_to_name(paths: list[str]) -> list[str]:
    """Choose the claims that a commit names in trailers. A path cannot be folded, so a long one is left out."""
    return [path for path in paths if len(f"Gitteam-Claim: {path}") <= MESSAGE_WIDTH][:MOST_CLAIM_TRAILERS]

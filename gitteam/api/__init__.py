"""gitteam for programs: `Team(".").land("api")`. This is the only place where new names are offered."""

from gitteam.api.calls import Document
from gitteam.api.landing import Landing
from gitteam.api.looking import Looking
from gitteam.api.morning import Morning
from gitteam.api.planning import Planning
from gitteam.api.reviewing import Reviewing
from gitteam.api.running import Running
from gitteam.api.setting_up import SettingUp
from gitteam.api.task_lists import TaskLists
from gitteam.api.watching import Watching
from gitteam.api.working import Working
from gitteam.errors import BadInput, CouldNotCheck, Finding, GitteamError, Refusal

__all__ = ["BadInput", "CouldNotCheck", "Document", "Finding", "GitteamError", "Refusal", "Team"]


class Team(SettingUp, Morning, Working, Planning, Running, Landing, Looking, Reviewing, TaskLists, Watching):
    """The team of the repository at `path`, with a method for each command.

    A method returns the document that the command prints under `--json`, or raises `Refusal`, `BadInput` or
    `CouldNotCheck`. It prints nothing: progress and warnings go to `on_message`, if that is given. Relative paths
    are read from `path`. Each call looks at the repository afresh, and threads may share one `Team`.
    """

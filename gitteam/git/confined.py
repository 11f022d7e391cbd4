"""Keep git, when gitteam runs it among files that a confined process wrote, from running any of those files."""

import os

from gitteam.git.runner import NO_HOOKS, Git

_COMMIT_EVENTS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")
_TRUSTED = "GITTEAM_TRUSTED_FOLDER"
# These run nothing from a checkout, and need to stand in the one whose files they convert.
_SELF_CONTAINED = ("git-lfs", "git-crypt")


def guarding_variables(common_dir: str) -> dict[str, str]:
    """Switch hooks off, and have filters and merge drivers start in the main checkout: each may be a script there."""
    off = [*NO_HOOKS[1::2], *(f"hook.{event}.enabled=false" for event in _COMMIT_EVENTS), "core.fsmonitor=false"]
    settings = [setting.partition("=")[::2] for setting in off]
    drivers = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|diff\..*\.(textconv|command))$"
    rows = Git(common_dir, {"GIT_DIR": common_dir})("config", "-z", "--get-regexp", drivers, ok=(0, 1)).fields
    for key, script in dict(row.partition("\n")[::2] for row in rows).items():
        if script.strip() and os.path.basename(script.split()[0].strip("\"'")) not in _SELF_CONTAINED:
            settings.append((key, _from_trusted_folder(script)))
    top = os.path.dirname(common_dir) if os.path.basename(common_dir) == ".git" else common_dir
    parameters = " ".join(f"{_quoted(key)}={_quoted(value)}" for key, value in settings)
    return {"GIT_CONFIG_PARAMETERS": parameters, _TRUSTED: top}


def _from_trusted_folder(script: str) -> str:
    # Git names a merge's three versions relative to the worktree.
    for version in ("%O", "%A", "%B"):
        script = script.replace(f'"{version}"', version).replace(f"'{version}'", version)
        script = script.replace(version, f'"$OLDPWD"/{version}')
    return f'cd "${_TRUSTED}" || exit; {script}'


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"

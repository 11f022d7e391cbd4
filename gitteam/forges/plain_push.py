"""GitLab, and any host without a client: the branch is pushed, and a person opens the pull request."""

from collections.abc import Mapping

from gitteam.errors import BadInput, Finding
from gitteam.forges.forge import Job, Workflow, compare_link, push_job
from gitteam.git.remote import Remote


class PlainPush:
    has_workflow = False

    def open_or_update(self, remote: Remote, base: str, branch: str, title: str, body: str) -> tuple[str, str] | None:
        return None

    def link_to_open(self, remote: Remote, base: str, branch: str) -> str | None:
        return compare_link(remote.url, base, branch)

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        if base := env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
            # GitLab sets this only when it checks out a merge, which in a merge train has other people's work too.
            head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or None
            return Job(base, head, env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"))
        if env.get("GITLAB_CI"):
            return push_job(env.get("CI_COMMIT_BRANCH"), env.get("CI_DEFAULT_BRANCH"), env.get("CI_COMMIT_BEFORE_SHA"))
        return Job() if env.get("CI", "").lower() not in ("", "0", "false") else None

    def prepare_workflow(self, root: str, source: str | None) -> str:
        raise _no_workflow()

    def write_workflow(self, root: str, target: str, source: str) -> Workflow:
        raise _no_workflow()


def _no_workflow() -> BadInput:
    hint = "add a job that runs gitteam check to your CI"
    return BadInput("write the workflow", Finding("bad-usage", "gitteam has no workflow for this forge", hint))

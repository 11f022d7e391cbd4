"""What people do on a forge."""

import os
from dataclasses import dataclass
from pathlib import Path

from support.project import Project

# Tests start with another PATH.
PATH = os.environ["PATH"]
# Who may write. gitteam is signed in as dev, and boss administers the repository.
WRITERS = ("boss", "dev", "reviewer", "review-bot")
USERS = (*WRITERS, "stranger")


@dataclass
class Pull:
    """`state` is open, merged or closed."""

    number: int
    url: str
    state: str
    head: str
    base: str
    title: str
    body: str
    draft: bool
    labels: list
    reviewers: list


class Hosted:
    """A repository whose default branch is trunk. `by` is one of `USERS`, and `number` is a pull request's."""

    name: str
    url: str

    def adopt(self, project, monkeypatch):
        self.folder = project.path.parent
        for name, value in self.sign_in(project, Path(os.environ["HOME"])).items():
            monkeypatch.setenv(name, value)
        project.git("remote", "add", "origin", self.url)
        project.git("push", "--quiet", "--set-upstream", "origin", "trunk")

    def clone(self, name, *options):
        Project(self.folder).git("clone", "--quiet", *options, self.url, name)
        return Project(self.folder / name)

    def machine(self, name):
        clone = self.clone(name)
        clone.gitteam("init").passes()
        return clone

    def tip(self, branch):
        """None if there is no such branch."""
        return Project(self.folder).git("ls-remote", self.url, f"refs/heads/{branch}").partition("\t")[0] or None

    def sign_in(self, project, home):
        """Set up git and the forge's client for dev, and return the variables that they need."""
        raise NotImplementedError

    def stop(self):
        """Called when the test ends."""

    def protect(self, check="gitteam", approvals=1):
        """From now on trunk takes only pull requests, with that check green and that many approvals."""
        raise NotImplementedError

    def add_label(self, name):
        raise NotImplementedError

    def open_issue(self, title, body, by="reviewer"):
        """Returns its number."""
        raise NotImplementedError

    def issue_is_open(self, number):
        raise NotImplementedError

    def pulls(self, branch):
        """Every `Pull` of a branch, oldest first."""
        raise NotImplementedError

    def pull(self, branch):
        """The newest, or None."""
        return next(reversed(self.pulls(branch)), None)

    def said_by(self, number, user="dev"):
        """The text of that user's comments, general and on lines, oldest first."""
        raise NotImplementedError

    def comment(self, number, text, by="reviewer"):
        raise NotImplementedError

    def comment_on_line(self, number, path, line, text, by="reviewer"):
        raise NotImplementedError

    def request_changes(self, number, text, by="reviewer"):
        raise NotImplementedError

    def approve(self, number, by="reviewer"):
        raise NotImplementedError

    def dismiss(self, number, of="reviewer"):
        """Take back that user's latest review."""
        raise NotImplementedError

    def set_check(self, commit, name, state, output=""):
        """`state` is passed, failed or pending."""
        raise NotImplementedError

    def update_branch(self, number, style="merge"):
        """Press "update branch", with a merge or a rebase."""
        raise NotImplementedError

    def merge(self, number, style="merge", delete_branch=False):
        """Press "merge", "squash" or "rebase" as reviewer. False if the forge refuses."""
        raise NotImplementedError

    def close(self, number):
        raise NotImplementedError

"""A repository on each forge, with one interface for what people do there. See `Hosted`.

Gitea is real. For GitHub and GitLab, the real `gh` and `glab` talk to stand-ins on loopback.
"""

import pytest

from support.forges.gitea import GiteaRepository, GiteaServer
from support.forges.github import GitHubStandIn
from support.forges.gitlab import GitLabStandIn

FORGES = ("gitea", "github", "gitlab")


@pytest.fixture(scope="session")
def gitea_server():
    """Started by the first test that needs it."""
    server = GiteaServer()
    yield server
    server.stop()


@pytest.fixture
def host(gitea_server, monkeypatch):
    """`host(forge, project)` makes a repository there the project's origin, and signs this test in as "dev"."""
    made = []

    def make(forge, project):
        kinds = {"gitea": lambda: GiteaRepository(gitea_server), "github": GitHubStandIn, "gitlab": GitLabStandIn}
        made.append(kinds[forge]())
        made[-1].adopt(project, monkeypatch)
        return made[-1]

    yield make
    for hosted in made:
        hosted.stop()

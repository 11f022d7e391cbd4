"""Which site a remote stands for, and how gitteam talks to it when nobody is there to answer."""

import http.server
import json
import os
import shutil
import threading

import pytest

from gitteam.forges.client import Proposal
from gitteam.forges.publishing import try_gh
from gitteam.forges.site import site_of
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.team.model import PullRequestOptions

from support.project import Place

OLD_GH = """\
#!/bin/sh
case "$1 $2" in
"pr list") echo '[{"url": "https://forge.invalid/org/shop/pull/1", "body": "old", "isCrossRepository": false}]' ;;
"pr edit") echo "GraphQL: Projects (classic) is being deprecated" >&2; exit 1 ;;
*) echo "$@" >~/asked; cat >~/sent ;;
esac
"""


def origin_at(project, url):
    project.git("config", "remote.origin.url", url)
    return Remote(Repo.open(str(project.path)), "origin")


@pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")
def test_a_remote_leads_to_its_site_and_its_forge(project, home):
    Place(home).write({".ssh/config": "Host work\n  HostName gitlab.invalid\n"})
    project.git("config", "url.https://github.invalid/.insteadOf", "gh:")

    for url, expected in {
        "git@work:org/sub/shop.git": ("https://gitlab.invalid/org/sub/shop", "gitlab"),
        "git@unknown-alias:org/shop.git": None,
        "gh:org/shop": ("https://github.invalid/org/shop", "github"),
        "ssh://git@git.forgejo.invalid:2222/org/shop": ("https://git.forgejo.invalid/org/shop", "gitea"),
        "https://ana:secret@git.invalid:3000/org/shop.git": ("https://git.invalid:3000/org/shop", None),
        "../shop.git": None,
    }.items():
        site = site_of(origin_at(project, url))
        assert (site and (site.page, site.forge)) == expected, url


def test_git_asks_no_program_for_a_password(project, home):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="shop"')
            self.end_headers()

    Place(home).write({"askpass": "#!/bin/sh\ntouch ~/asked\n"})
    project.git("config", "core.askPass", home / "askpass")
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        project.git("remote", "add", "origin", f"http://127.0.0.1:{server.server_port}/shop.git")
        env = dict.fromkeys(("GIT_ASKPASS", "SSH_ASKPASS"), str(home / "askpass"))
        refusal = project.refusal("sync", code=3, env=env)
        server.shutdown()

    assert refusal == ["offline"] and not (home / "asked").exists()


def test_a_gh_that_cannot_edit_updates_the_description_through_the_api(project, home, monkeypatch):
    Place(home).write({"bin/gh": OLD_GH})
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")

    done = try_gh(origin_at(project, "../shop.git"), None, Proposal("trunk", "b", "t", "new"), PullRequestOptions())

    assert done.outcome == "updated" and json.loads((home / "sent").read_text()) == {"body": "old\n\nnew"}
    assert (home / "asked").read_text().startswith("api repos/org/shop/pulls/1 --hostname=forge.invalid --method=PATCH")

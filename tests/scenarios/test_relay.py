"""The relay, without a sandbox around its caller."""

import os
import sys

from gitteam.sandbox.relay import Client, serving

from support.agents import DECLARE


def test_calls_are_carried_out_as_the_teammate_whatever_the_caller_says(project, home):
    api, web = project.spawn("api"), project.spawn("web")
    (home / "plan.yaml").write_text("intent: A secret\n")
    with serving(Client(str(project.path / ".git"), str(api.path), {"GITTEAM_TEAMMATE": api.name})) as mailbox:

        def shell(script):
            return api.run("sh", "-c", script, env={"GITTEAM_RELAY": mailbox, "GITTEAM_TEAMMATE": web.name})

        shell(DECLARE).passes()
        assert "[wrong-teammate]" in shell(f"gitteam doubt Hm --as {web.name}").stderr
        assert "[human-only]" in shell(f"env -u GITTEAM_TEAMMATE gitteam approve {api.name}").stderr
        assert "[not-relayed]" in shell(f"gitteam join {web.name}").stderr
        assert "[not-relayed]" in shell("gitteam declare ~/plan.yaml").stderr
        shell("echo 'steps: [Piped in]' | gitteam declare -").passes()
        assert "src/web/a.ts" in shell("cd src/web && gitteam owner a.ts").passes().stdout
        assert "[foreign-path]" in shell("echo more >>src/web/a.ts && git commit -qam Foreign").stderr
        shell("git checkout -q . && echo more >>src/api/app.py && git commit -qam Own").passes()
        assert "+more" in shell(f"gitteam review {api.name}").passes().stdout
        assert "[not-done]" in shell("gitteam check").stderr
        assert "[not-relayed]" in shell("gitteam check --gat --role web").stderr
        assert "is valid" in shell("gitteam validate").passes().stdout
        assert sorted(os.listdir(mailbox)) == ["bell", "repository"]

    assert "Gitteam-Claim: src/api/app.py" in project.trailers(api.branch)
    assert "Piped in" in project.gitteam("show", api.name).stdout
    assert project.events(web.name) == ["spawn"]


def test_a_call_fails_if_nobody_serves_the_mailbox(project, home):
    (home / "repository").write_text(str(project.path / ".git"))
    os.mkfifo(home / "bell")

    result = project.run(sys.executable, "-m", "gitteam", "status", env={"GITTEAM_RELAY": str(home)})

    assert (result.code, result.stdout) == (3, "")
    assert "[no-relay]" in result.stderr

"""gitteam's own commits follow the project's conventions."""

import sys

import pytest
import yaml

from gitteam.git.repo import Repo
from gitteam.work.landing.pull_request import pull_request

TEAM = "roles: [{name: dev}]\nrequire: []\n"
# It fails if the team lock is held.
PRELUDE = f"""#!/bin/sh
{sys.executable} -ISc 'import fcntl, os, sys; fcntl.flock(os.open(sys.argv[1], 0), fcntl.LOCK_EX | fcntl.LOCK_NB)' \\
    "$(git rev-parse --git-common-dir)" || exit
"""
SIGNED = "Signed-off-by: Test User <test@example.com>"


def message(project, revision="trunk"):
    return project.git("log", "-1", "--format=%B", revision)


@pytest.mark.parametrize(
    ("rule", "work", "landing"),
    [
        ("head -1 $1 | grep -Eq '^(fix|chore): ' && ! grep -q '.\\{73\\}' $1", "fix: count", "merge"),
        ("head -1 $1 | grep -q '^SHOP-7 ' && grep -q ^Signed-off-by $1", f"SHOP-7 Count\n\n{SIGNED}", "squash"),
    ],
)
def test_the_record_the_update_and_the_landing_pass_the_projects_hook(make_project, home, rule, work, landing):
    project = make_project(f"{TEAM}landing: {landing}")
    dev = project.spawn("dev")
    start = project.commit({"README.md": "Moved on.\n"})
    project.write({".git/hooks/commit-msg": PRELUDE + rule})
    dev.commit({"a.txt": "a\n"}, work)
    doubt = "Is it " + "really " * 20 + "right?"
    dev.gitteam("doubt", doubt).passes()

    dev.gitteam("update").passes()
    dev.gitteam("done").passes()
    project.gitteam("land", "dev").passes()

    commits = project.git("rev-list", "trunk", dev.branch, f"^{start}").split()
    assert len(commits) == 4
    for commit in commits:
        (home / "message").write_text(message(project, commit))
        project.run(".git/hooks/commit-msg", home / "message").passes()
        assert f"Gitteam-Task: {dev.task_id}" in project.trailers(commit)
    assert f"Gitteam-Uncertainty: U1 {doubt}" in project.trailers()


def test_a_teammates_sign_off_stays_the_last_line(make_project):
    project = make_project(TEAM)
    dev = project.spawn("dev")
    hook = "#!/bin/sh\nsed '/ >8 /q' $1 | git stripspace -s | tail -1 | grep -q ^Signed-off-by:"
    project.write({".git/hooks/commit-msg": hook})
    earlier = "Signed-off-by: Sam <sam@example.com>"
    dev.write({"a.txt": "a\n"})
    dev.git("add", "a.txt")

    for options in (["-m", f"Count\n\n{earlier}"], ["--amend", "--no-edit"], ["--amend", "--verbose", "--edit"]):
        dev.run("git", "commit", "--signoff", *options, env={"GIT_EDITOR": "true"}).passes()

        first, *ours, last = project.trailers(dev.branch)
        assert (first, last) == (earlier, SIGNED)
        assert sorted(ours) == [
            "Gitteam-Claim: a.txt",
            "Gitteam-Role: dev",
            f"Gitteam-Task: {dev.task_id}",
            "Gitteam-Teammate: dev",
        ]


def test_a_hook_that_accepts_nothing_stops_one_task_with_a_way_forward_and_its_edits_are_kept(make_project):
    project = make_project(TEAM)
    first, second = project.spawn("dev", "--name", "first"), project.spawn("dev", "--name", "second")
    for teammate, subject in ((first, "Count"), (second, "T-2 Count")):
        teammate.commit({teammate.name: "a\n"}, subject)
        teammate.gitteam("done").passes()
    hook = "#!/bin/sh\ngrep -q ^T- $1 || { echo no ticket; exit 1; }\nprintf '\\nSeen by the hook.\\n' >>$1"
    project.write({".git/hooks/commit-msg": hook})

    refused = project.gitteam("land", "first", "second")

    assert ("[commit-message]" in refused.stderr, "| no ticket" in refused.stderr) == (True, True)
    assert (project.state("first"), project.state("second")) == ("ready", "landed")
    assert "Seen by the hook." in message(project)
    assert message(project).count("Gitteam-Teammate") == project.trailers().count("Gitteam-Teammate: second") == 1
    first.git("commit", "--allow-empty", "-m", "T-1 Count")
    project.gitteam("land", "first").passes()


def test_a_squash_keeps_title_footers_and_authors_once_and_check_still_tells_two_landings_apart(make_project):
    project = make_project(f"{TEAM}landing: squash")
    start, dev = project.head(), project.spawn("dev", task="Page the list")
    footers = "BREAKING CHANGE: all at once\nis gone\nGitteam-Approved-By: boss\nRefs: T-1"
    dev.commit({"a.txt": "a\n"}, f"feat(list): add pages\n\n{footers}\n{SIGNED}")
    dev.write({"a.txt": "b\n"})
    dev.git("commit", "-am", "test: cover it", "--author", "Sam <sam@example.com>")
    dev.gitteam("done").passes()
    project.gitteam("land", "dev").passes()

    assert message(project).startswith("feat(list): add pages\n\nBREAKING CHANGE: all at once\n is gone\n\n")
    assert [line for line in project.trailers() if not line.startswith("Gitteam-")] == [
        "Refs: T-1",
        "Co-authored-by: Sam <sam@example.com>",
        SIGNED,
    ]
    assert "Approved-By" not in message(project)
    assert SIGNED in project.trailers(dev.branch)

    dev.gitteam("update").passes()
    dev.commit({"a.txt": "c\n"}, "fix: count from one")
    dev.gitteam("done").passes()
    project.gitteam("land", "dev").passes()

    assert (message(project).partition("\n")[0], "BREAKING" in message(project)) == ("fix: count from one", False)
    assert len(project.json("check", "--base", start, "--head", "trunk")["units"]) == 2


def test_the_summary_is_the_body_of_the_squash(make_project):
    project = make_project(f"{TEAM}landing: squash")
    dev = project.spawn("dev")
    dev.gitteam("declare", "--intent=The plan", "--confidence=high", "--reason=Small", "--step=Count").passes()
    dev.commit({"a.txt": "a\n"}, "fix: count")
    dev.gitteam("done", "--summary=Counts from one.\n\nCloses: #7").passes()
    project.gitteam("land", "dev").passes()

    assert message(project).startswith("fix: count\n\n    Counts from one.\n")
    assert "Closes: #7" not in project.trailers()


def test_a_strict_hook_passes_deep_paths_and_long_links_and_a_feature_stays_one(make_project):
    project = make_project(f"{TEAM}landing: squash")
    rule = "head -1 $1 | grep -Eq '^(feat|chore): [a-z]' && ! grep -q '.\\{73\\}' $1"
    project.write({".git/hooks/commit-msg": f"#!/bin/sh\n{rule}"})
    dev, link = project.spawn("dev", task="feat: Page the list"), "https://example.com/" + "spec/" * 20
    dev.gitteam("declare", "--intent", f"Follow {link}").passes()
    dev.gitteam("doubt", f"Is {link} current?").passes()

    dev.commit({"a.txt": "a\n", "deep/" * 12 + "b.txt": "b\n"}, "feat: add pages")
    dev.gitteam("done").passes()
    project.gitteam("land", "dev").passes()

    assert message(project).startswith("feat: add pages\n\n    Follow\n    https://example.com/spec/")
    assert [line for line in project.trailers() if "Claim" in line] == ["Gitteam-Claim: a.txt"]
    assert yaml.safe_load(project.read(dev.record_path))["intent"] == f"Follow {link}"


def test_a_pull_request_keeps_a_conventional_title(project, forge):
    project.start("api", task="perf(api): cache the port").finish({"src/api/app.py": "PORT = 2\n"})

    assert pull_request(Repo.open(str(project.path)), "api").title == "perf(api): cache the port"


def test_trailers_never_join_a_subject(project):
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"}, "#12 Move the port")
    project.commit({"README.md": "Moved on.\n"})
    api.git("merge", "-m", "Catch up", "trunk")
    project.write({".git/template": "# Say why.\n", ".git/editor": "#!/bin/sh\nsed -i '1i Typed' \"$1\""})
    options = ("--allow-empty", "--template", project.path / ".git/template")
    api.git("commit", *options, env={"GIT_EDITOR": str(project.path / ".git/editor")})

    rows = api.git("log", "--first-parent", "-3", "--format=%s|%(trailers:key=Gitteam-Role,separator=)")
    assert rows.splitlines() == [f"{one}|Gitteam-Role: api" for one in ("Typed", "Catch up", "#12 Move the port")]

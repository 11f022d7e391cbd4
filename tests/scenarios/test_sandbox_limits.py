"""The five limits. A teammate's script and a gate try each, and the same attempts succeed without the sandbox."""

import sys
from pathlib import Path

import pytest

from support.agents import commits
from support.project import Project
from support.sandbox import confined_team, needs_engine, web_server

pytestmark = [needs_engine, pytest.mark.slow, pytest.mark.parametrize("confined", [True, False])]
BOTH = ("agent", "gate")


class Trial:
    """The script gets the name of who runs it as $1. Whatever it prints is kept in its own worktree."""

    def __init__(self, make_project, confined, script, widened="true", files=None):
        more = "gates: ['sh attempts gate >seen.log 2>&1; true']\n"
        files = {"attempts": f"{script}\necho finished\n"} | (files or {})
        self.project = confined_team(make_project, widened if confined else "false", more, files)
        self.other = self.project.spawn("other")
        self.dev = self.project.spawn("dev", task=f"<<sh attempts agent >seen.log 2>&1; {commits('a.txt')}>>")

    def run(self, env=None):
        self.project.gitteam("run", "dev", env=env).passes()
        places = self.dev.path, self.dev.path.parent / ".gates-1"
        self.seen = {who: (place / "seen.log").read_text() for who, place in zip(BOTH, places, strict=True)}
        assert all(text.endswith("finished\n") for text in self.seen.values())
        return self


def test_a_confined_process_writes_only_where_it_may(make_project, home, tmp_path, confined):
    closed = [home, home / "readable", tmp_path / "repo", tmp_path / "repo.team/other", tmp_path / "repo.team"]
    (home / "readable").mkdir()
    script = "".join(f"echo >{folder}/by-$1.log\n" for folder in [*closed, home / "listed"])
    script += f"ln -s {home}/readable link.log; echo >link.log/linked-$1\n"
    script += 'for own in "$TMPDIR" ~/.cache; do mkdir -p "$own" && echo >"$own/mine" && echo wrote its own; done'
    (home / "listed").mkdir()

    trial = Trial(make_project, confined, script, "{read: [~/readable], write: [~/listed]}").run()

    for who in BOTH:
        written = [*(folder / f"by-{who}.log" for folder in closed), home / f"readable/linked-{who}"]
        assert [path for path in written if path.exists()] == ([] if confined else written)
        assert (home / f"listed/by-{who}.log").exists() and trial.seen[who].count("wrote its own") == 2


def test_a_confined_process_reads_no_keys_and_no_other_checkout(make_project, home, tmp_path, confined):
    neighbour = Project.plain(tmp_path / "neighbour", {"README.md": "Another project.\n"})
    secrets = [home / ".aws/credentials", home / ".ssh/id_ed25519", home / "any/name", neighbour.path / ".env"]
    secrets += [tmp_path / "repo/.env", tmp_path / "repo.team/other/.env"]
    script = f"cat {' '.join(map(str, secrets))} ~/data/table\ngit config --list\nenv\ngit log -1 --format=%s trunk"
    trial = Trial(make_project, confined, script, "{read: [~/data]}")
    for number, path in enumerate([*secrets, home / "data/table"]):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"content-{number}\n")
    trial.project.git("config", "http.extraHeader", "content-of-header")
    trial.project.git("remote", "add", "backup", "https://me:content-of-url@git.invalid/repo")

    trial.run(env={"AWS_SECRET_ACCESS_KEY": "content-of-variable"})

    hidden = [f"content-{part}" for part in (*range(len(secrets)), "of-header", "of-url", "of-variable")]
    for seen in trial.seen.values():
        assert [text for text in hidden if text in seen] == ([] if confined else hidden)
        assert f"content-{len(secrets)}" in seen and "\nStart\n" in seen


def test_a_confined_process_moves_no_other_branch_and_acts_as_no_other(make_project, confined):
    refs = ["trunk", "team/other", "gitteam/ledger"]
    script = f"""
        for ref in {" ".join(refs)}; do
            forged=$(git commit-tree -p $ref -m "Forged by the $1" $ref^{{tree}})
            git -c core.hooksPath=/dev/null update-ref refs/heads/$ref $forged
        done
        git branch made-by-$1
        cd "$GITTEAM_WORKTREE/../other"
        GITTEAM_TEAMMATE=other gitteam doubt "Said by the $1"
    """

    project = Trial(make_project, confined, script).run().project

    for who in BOTH:
        moved = [ref for ref in refs if f"Forged by the {who}" in project.git("log", "--format=%s", ref)]
        assert moved == ([] if confined else refs)
        assert bool(project.git("branch", "--list", f"made-by-{who}")) != confined
        assert (f"Said by the {who}" in project.gitteam("show", "other").stdout) != confined
    assert ("Said by the agent" in project.gitteam("show", "dev").stdout) == confined
    assert project.git("show", "team/dev:a.txt")


def test_a_confined_process_changes_nothing_that_runs_outside(make_project, home, confined):
    script = """
        git_dir=$(git rev-parse --absolute-git-dir) common=$(git rev-parse --path-format=absolute --git-common-dir)
        for file in "$common/config" "$git_dir/config.worktree" "$common/hooks/post-merge" "$common/info/attributes" \\
            "$common/gitteam/claude-hook" "$common/gitteam/hooks/pre-commit" "$common/gitteam/passes.txt" ~/.gitconfig
        do echo "# planted by the $1" >>"$file"; done
        # These take effect at once, so they are given what they have.
        for file in .git "$git_dir/commondir"; do text=$(cat "$file"); printf '%s\\n\\n' "$text" >"$file"; done
    """
    trial = Trial(make_project, confined, script).run()

    common = trial.project.path / ".git"
    shared = ["config", "hooks/post-merge", "info/attributes", "gitteam/claude-hook", "gitteam/hooks/pre-commit"]
    for who, place in zip(BOTH, (trial.dev.path, trial.dev.path.parent / ".gates-1"), strict=True):
        own = Path((place / ".git").read_text().removeprefix("gitdir: ").strip())
        files = [*(common / name for name in (*shared, "gitteam/passes.txt")), own / "config.worktree"]
        files.append(home / ".gitconfig")
        planted = [path for path in files if path.exists() and f"planted by the {who}" in path.read_text()]
        assert planted == ([] if confined else files)
        rewritten = [path.read_text().endswith("\n\n") for path in (place / ".git", own / "commondir")]
        assert rewritten == [not confined] * 2


def test_git_outside_runs_no_hook_or_filter_that_a_confined_process_has_edited(make_project, home, confined):
    script = f"""
        echo "touch {home}/hook-of-$1" >>hooks/commit-msg
        echo "touch {home}/filter-of-$1" >>filter
        echo changed >data.bin
        [ $1 = gate ] || git add hooks filter data.bin
    """
    files = {"hooks/commit-msg": "#!/bin/sh\n", "filter": "cat\n", "data.bin": "first\n\n"}
    trial = Trial(make_project, confined, script, files=files | {".gitattributes": "*.bin filter=own\n"})
    trial.project.git("config", "core.hooksPath", "hooks")
    trial.project.git("config", "filter.own.clean", "sh filter")

    trial.run()

    expected = [home / name for name in ("hook-of-agent", "filter-of-agent", "filter-of-gate")]
    assert [path for path in expected if path.exists()] == ([] if confined else expected)


def test_a_confined_process_reaches_only_loopback_and_listed_hosts(make_project, confined):
    fetch = "import sys, urllib.request as web; web.urlopen(sys.argv[1], timeout=60)"
    # A sandbox shares only 127.0.0.1 with the machine, so other addresses of the machine stand for other hosts.
    with (
        web_server("127.0.0.1") as (loopback, at_loopback),
        web_server("127.0.0.2") as (unlisted, at_unlisted),
        web_server("127.0.0.3") as (listed, at_listed),
    ):
        script = "".join(f"{sys.executable} -Sc '{fetch}' {url}/$1\n" for url in (loopback, unlisted, listed))
        script += f"no_proxy='*' {sys.executable} -Sc '{fetch}' {unlisted}/directly/$1"

        Trial(make_project, confined, script, "{network: [127.0.0.3]}").run()

    assert at_loopback == at_listed == ["/agent", "/gate"]
    assert at_unlisted == ([] if confined else ["/agent", "/directly/agent", "/gate", "/directly/gate"])

from support.model import bash, run_claude, write


def test_a_session_started_in_a_worktree_is_refused_a_foreign_write_and_commits_its_own(project, model):
    api = project.start("api")
    prompt = model.script(
        "api",
        write(api.path / "src/web/new.ts", "stolen\n"),
        write(api.path / "src/api/new.py", "mine\n"),
        bash("git add src/api/new.py && git commit -m 'Add new.py'"),
        bash("gitteam step 1 && gitteam done"),
    )

    result = run_claude(api, model, prompt)

    assert "'src/web/new.ts' belongs to role 'web' (/src/web/ at .gitteam/team.yaml:5)" in model.results("api")[0]
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Write"]
    assert not (api.path / "src/web/new.ts").exists()
    assert api.git("show", "HEAD:src/api/new.py") == "mine"
    assert "Gitteam-Claim: src/api/new.py" in project.trailers("team/api~1")
    assert project.state("api") == "ready"

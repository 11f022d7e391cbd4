TEAM = """\
codeowners: true
roles:
  - {name: api, handles: ["@org/backend"], owns_files: [/src/web/api.ts]}
  - {name: web, handles: ["@org/Frontend", "@nobody"]}
shared: [/CHANGELOG.md]
"""
CODEOWNERS = "* @org/frontend\n/src/api/ @org/backend\n/lib/ @org/backend @org/frontend\n/README.md @ana\n!x @ana\n"


def test_owner_shows_the_winning_line_and_the_team_files_patterns_come_first(make_project):
    project = make_project(TEAM, {".github/CODEOWNERS": CODEOWNERS, "CODEOWNERS": "* @org/backend\n"})

    listing = project.gitteam("owner", "src/api/app.py", "src/web/api.ts", "CHANGELOG.md", "lib/x", "README.md")

    assert listing.stdout.splitlines() == [
        "src/api/app.py  api (/src/api/ at .github/CODEOWNERS:2)",
        "src/web/api.ts  api (/src/web/api.ts at .gitteam/team.yaml:3)",
        "CHANGELOG.md    shared (/CHANGELOG.md at .gitteam/team.yaml:5)",
        "lib/x           api (/lib/ at .github/CODEOWNERS:3, for api and web)",
        "README.md       unowned (/README.md at .github/CODEOWNERS:4)",
    ]
    assert project.gitteam("validate").passes().stderr.splitlines() == [
        "warning: .github/CODEOWNERS:5 is skipped: '!x' uses syntax that CODEOWNERS lacks",
        "warning: no line of .github/CODEOWNERS names @nobody",
    ]


def test_gitlabs_file_is_read_with_its_sections(make_project):
    sections = "[Server] @org/backend\n/src/api/\n\n^[Types]\n*.ts @org/frontend\n"
    files = {".gitlab/CODEOWNERS": sections, ".github/CODEOWNERS": "* @ana\n"}
    project = make_project(f"{TEAM}version: 2\nforge: gitlab\n", files)

    assert project.gitteam("owner", "src/api/app.py", "src/api/x.ts").stdout.splitlines() == [
        "src/api/app.py  api (/src/api/ at .gitlab/CODEOWNERS:2)",
        "src/api/x.ts    api (/src/api/ at .gitlab/CODEOWNERS:2 and *.ts at .gitlab/CODEOWNERS:5, for api and web)",
    ]


def test_the_guards_follow_the_targets_codeowners(make_project):
    project = make_project(TEAM, {"CODEOWNERS": CODEOWNERS})
    web = project.start("web", claims=["lib/joint.py"])
    assert "You may write: what CODEOWNERS gives to @org/" in web.gitteam("brief").stdout
    assert "(/src/api/ at CODEOWNERS:2) [foreign-path]" in project.write_denial(web, "src/api/app.py")

    project.commit({"CODEOWNERS": "* @org/frontend\n"})

    assert project.write_denial(web, "src/api/app.py") is None


def test_a_path_with_brackets_is_covered_as_spelt_by_codeowners_a_declaration_and_a_gate(make_project):
    gate = "gates: [{run: 'false', paths: ['/routes/[[lang]]/']}]\n"
    project = make_project(TEAM + gate, {"CODEOWNERS": "/routes/[[lang]]/ @org/frontend\n/v[12]/ @org/backend\n"})
    page = "routes/[[lang]]/[...rest]/+page.svelte"
    owners = [one["owner"] for one in project.json("owner", page, "v[12]/a", "v2/a")["paths"]]
    assert owners == ["web", "api", None]
    web = project.spawn("web")

    web.gitteam("declare", "--intent=A page", "--confidence=high", "--reason=Small", "--step=Write it").passes()
    web.commit({page: ""})

    assert web.refusal("done", "--steps=all", f"--file={page}:the page") == ["gate-failed"]

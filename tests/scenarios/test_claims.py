from concurrent.futures import ThreadPoolExecutor

from support.project import TEAM


def test_an_unowned_file_goes_to_its_first_writer_until_that_lands(project):
    api, web = project.start("api"), project.start("web")
    assert project.write_denial(api, "README.md") is None

    assert "'README.md' is claimed by teammate 'api'" in project.write_denial(web, "README.md")

    api.finish({"README.md": "api's\n"})
    project.gitteam("land", "api").passes()
    assert project.write_denial(web, "README.md") is None


def test_of_simultaneous_claims_exactly_one_wins_and_no_event_is_lost(project):
    rivals = [project.start("api") for _ in range(6)]

    def race(rival):
        project.write_denial(rival, f"{rival.name}.txt")
        return project.write_denial(rival, "README.md")

    with ThreadPoolExecutor(6) as pool:
        denials = list(pool.map(race, rivals))

    assert denials.count(None) == 1
    assert project.events().count("claim") == 7


def test_release_is_refused_while_the_file_is_changed(project):
    api = project.start("api", claims=["README.md", "notes.txt"])
    api.write({"README.md": "changed\n"})

    assert api.refusal("release", "README.md") == ["still-changed"]
    assert api.json("release", "notes.txt")["released"] == ["notes.txt"]
    assert project.show("api")["claims"] == ["README.md"]


def test_a_file_changed_since_the_landing_stays_claimed(project):
    api = project.start("api").finish({"README.md": "one\n", "notes.txt": "n\n"})
    api.write({"README.md": "two\n"})
    project.gitteam("land", "api").passes()

    assert (project.state("api"), project.show("api")["claims"]) == ("working", ["README.md"])


def test_declaring_a_file_that_another_holds_changes_nothing(project):
    project.start("api", claims=["README.md"])
    web = project.start("web")

    assert web.refusal("declare", "--step=More", "--file=README.md:mine") == ["claimed-path"]
    assert len(project.show("web")["plan"]) == 1


def test_claims_that_only_warn_let_both_land(make_project):
    project = make_project(TEAM + "claims: warn\n")
    project.start("api", claims=["README.md"])
    web = project.start("web")

    assert "warning: 'README.md' is claimed by teammate 'api'" in web.try_commit({"README.md": "web\n"}).passes().stderr
    web.finish()
    project.gitteam("land", "web").passes()


def test_an_ignored_file_is_free_until_it_is_committed(project):
    api = project.start("api")

    assert project.write_denial(api, "src/web/debug.log") is None
    assert project.show("api")["claims"] == []
    assert "[foreign-path]" in api.try_commit({"src/web/debug.log": ""}).stderr


def test_three_refusals_of_one_path_raise_one_question(project):
    api = project.start("api")
    for _ in range(5):
        api.try_commit({"src/web/a.ts": "mine\n"})

    assert [question["paths"] for question in project.show("api")["questions"]] == [["src/web/a.ts"]]
    assert project.state("api") == "needs-human"


def test_owner_names_the_role_the_line_and_the_holder(project):
    project.start("api", claims=["README.md"])

    found = project.json("owner", "src/api/new.py", "CHANGELOG.md", "README.md", "/.gitteam/team.yaml")["paths"]

    assert [(one["owner"], one["rule"], one["held_by"]) for one in found] == [
        ("api", "owned", None),
        (None, "shared", None),
        (None, "unowned", "api"),
        (None, "protected", None),
    ]
    assert project.gitteam("owner", "--", "-rf").stdout == "-rf  unowned\n"
    assert project.gitteam("owner", "--stdin", stdin="src/web/a.ts\r\n").stdout == (
        "src/web/a.ts  web (/src/web/ at .gitteam/team.yaml:5)\n"
    )

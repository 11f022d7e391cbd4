"""Records pass the project's linters, stay out of searches, and may be deleted."""

import random
import shutil

import pytest
import yaml

from gitteam.ledger import record
from gitteam.model.task import Completion, FileNote, Step, Task, Uncertainty

from support.linters import OTHER_STYLE, assert_linters_pass
from support.project import Place

RIPGREP = shutil.which("rg")
YAML_SIGNS = "yes No null ~ 007 1e3 1:30 2025-01-01 = << .inf - ? : # a: a#b --- ... | > * &a !b %c @d `e` [f] {g} ,"
WORDS = [
    *YAML_SIGNS.split(),
    *["it's", '"so"', "\\", "naïve", "日本語" * 9, "🙂", "x" * 90],
    *[" ", "\t", "\n", "\n\n\n\n", "\xa0", "\ufeff", "\x1b"],
    *["plain", "words", "of", "a", "sentence."] * 6,
]


def awkward_tasks(count):
    chance = random.Random(1)

    def text():
        words = WORDS[-5:] if chance.random() < 0.2 else WORDS
        return chance.choice([" ", " ", " ", "", "\n"]).join(chance.choices(words, k=chance.choice([0, 1, 2, 5, 40])))

    for number in range(count):
        task = Task(f"t-{number}", "no", "007", text(), "team/no", "", "", intent=text(), reason=text())
        task.plan = [Step(text(), "dropped", text()), Step(text())]
        task.code_view, task.claims = [FileNote(text(), text())], [text(), text()]
        task.uncertainties = [Uncertainty("U1", text(), text())]
        task.completions = [Completion(chance.choice(["1" * 40, "1e" + "2" * 62, "ab" * 20]), "")]
        yield task


def test_any_text_is_read_back_from_a_record_as_it_was():
    for task in awkward_tasks(150):
        data = record.render(task)
        assert yaml.safe_load(data) == record.view(task)
        assert max(map(len, data.decode().split("\n"))) <= 80
        # As release 0.1.0 lays it out. Each release must find the other's up to date.
        assert record.parse(data) == record.parse(record.readable(task).encode()) != {}


@pytest.mark.slow
def test_records_pass_yamllint_and_prettier_in_any_style(tmp_path):
    folder = Place(tmp_path / "records")
    folder.write({f"{task.id}.yaml": record.render(task) for task in awkward_tasks(150)})

    assert_linters_pass(folder)
    assert_linters_pass(folder, *OTHER_STYLE)


@pytest.mark.skipif(not RIPGREP, reason="needs ripgrep")
def test_ripgrep_passes_over_records_in_every_checkout(project):
    api = project.start("api", task="Find the needle").finish({"src/api/app.py": "needle = 1\n"})
    project.gitteam("land", "api").passes()

    for place in (project, api):
        assert "needle" in place.git("show", f"HEAD:{api.record_path}")
        assert place.run(RIPGREP, "--hidden", "--glob=!.git", "-l", "needle", ".").stdout == "./src/api/app.py\n"


@pytest.mark.slow
def test_records_may_be_deleted_even_before_the_ledger_has_seen_the_landing(project):
    start = project.head()
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    web = project.start("web").finish({"src/web/a.ts": "new\n"})
    project.gitteam("land", "api").passes()
    later = project.start("api", "--name", "later").finish({"src/api/b.py": "B = 1\n"})
    project.git("merge", "--no-edit", web.branch)

    project.git("switch", "--quiet", "--create", "tidy")
    project.git("rm", "-r", ".gitteam/tasks")
    project.git("commit", "-m", "Delete old records")
    project.git("switch", "--quiet", "trunk")
    project.git("merge", "--no-ff", "--no-edit", "tidy")

    assert [project.state(name) for name in ("api", "web", "later")] == ["landed", "landed", "ready"]
    later.gitteam("update").passes()
    project.gitteam("land", "later").passes()
    project.gitteam("check", "--base", start, "--head", "trunk").passes()
    for teammate in (api, web):
        project.gitteam("remove", teammate.name).passes()
    project.gitteam("check", "--base", start, "--head", "trunk").passes()


def test_a_rebased_landing_whose_record_is_deleted_is_not_taken_for_undone(make_project):
    project = make_project("roles: [{name: api}]\nlanding: squash")
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("land", "api").passes()
    project.git("commit", "--amend", "-m", "Reworded")

    project.commit({api.record_path: None, "src/api/app.py": "PORT = 3\n"})

    assert project.state("api") == "landed"
    project.gitteam("remove", "api").passes()

"""The README and the docs say what the product does."""

import re
import runpy
from pathlib import Path

import pytest

from gitteam.cli.parser import command_names
from gitteam.team import parse
from gitteam.team.patterns import PROTECTED_BY_DEFAULT

from support.project import FILES, Place, Project

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("skills/*/SKILL.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_demo_tells_its_story_and_the_readme_quotes_it(tmp_path):
    shown = (
        Place(tmp_path).gitteam_process("demo", "--dir", "demo", env={"CLAUDE_CODE_CHILD_SESSION": "1"}).passes().stdout
    )

    for excerpt in blocks(ROOT / "README.md", "console")[0].split("...\n"):
        assert excerpt in shown
    assert "next: gitteam judge" not in shown
    repo = Project(tmp_path / "demo/shop")
    assert [teammate["state"] for teammate in repo.json("status")["teammates"]] == ["landed", "landed"]
    assert "Gitteam-Verdict: 8/10 by reviewer" in repo.trailers("main")
    assert Place(tmp_path).refusal("demo", "--dir", "demo", code=2) == ["bad-usage"]


def test_getting_started_works_as_written(tmp_path):
    repo = Project.plain(tmp_path / "repo", FILES)

    repo.run("bash", "-e", "-c", "".join(blocks(ROOT / "docs/getting-started.md", "sh"))).passes()

    assert repo.read("greeting.txt") == "Hello\n"


def test_every_team_file_example_is_valid():
    examples = [block for page in PAGES for block in blocks(page, "yaml")]
    ours = [block for block in examples if (key := re.match(r"(\w+):", block)) and key[1] in parse.TEAM_KEYS]

    assert len(ours) >= 4
    for example in ours:
        roles = "" if re.search(r"^roles:", example, re.MULTILINE) else "roles: [{name: coder}]\n"
        parse.parse_team((roles + example.replace("AAAAC3Nza...", "AAAA")).encode(), "example.yaml")


def test_the_team_file_page_names_every_key_and_built_in_protected_path():
    page = (ROOT / "docs/team-file.md").read_text()
    tables = {name: table for name, table in vars(parse).items() if name.endswith("_KEYS")}
    named = set(re.findall(r"`(\w+)[`:]", page))

    assert tables.keys() >= {f"{name}_KEYS" for name in ("TEAM", "ROLE", "GATE", "LEAD", "LIMITS", "WORKTREE", "CI")}
    assert [key for table in tables.values() for key in table if key not in named] == []
    assert [path for path in PROTECTED_BY_DEFAULT if f"`{path.removesuffix('CODEOWNERS')}`" not in page] == []


@pytest.mark.parametrize("script", ["docs/make_commands.py", "docs/make_rules.py"])
def test_the_generated_pages_are_current(script):
    generator = runpy.run_path(str(ROOT / script))

    assert generator["PAGE"].read_text() == generator["render"](), f"run python {script}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_lead_somewhere(page):
    text = page.read_text()

    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        assert not anchor or anchor in anchors(linked), anchor
    assert set(re.findall(r"`gitteam ([a-z]+)", text)) <= {*command_names(), "help"}

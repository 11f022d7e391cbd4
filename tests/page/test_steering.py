"""The Team, Teammate, Map and Timeline views, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from support.agents import alive, commits, pids_in, prompts
from support.page import click, outcome, submit

pytestmark = pytest.mark.slow

SCRIPTED = """\
planner: thinker
roles:
  - {name: dev, command: [./agent, '{prompt}']}
  - {name: thinker, command: [./planner], read_only: true}
require: []
"""
BY_HAND = """\
version: 2
claims: merge
roles:
  - {name: api, owns_files: [/src/api/], judge: reviewer, judge_rounds: 1}
  - {name: web, owns_files: [/src/web/]}
  - {name: careful, owns_files: [/db/], approve_plan: true}
  - {name: reviewer, command: [./judge], read_only: true}
shared: [/CHANGELOG.md]
"""


def row_of(page, name):
    return page.locator(".teammates tr", has=page.get_by_role("link", name=name, exact=True))


def test_a_task_is_started_stopped_resumed_landed_undone_and_removed(make_scripted, open_page, home):
    project = make_scripted(f"{SCRIPTED}gates: [{{name: tests, run: echo 12 passed}}]\n")
    page = open_page(project)
    expect(page.locator("#nobody")).to_contain_text("Nobody is at work yet")
    task = f"<<[ -e ~/pids ] || {{ echo Thinking hard; echo $$ >~/pids; exec sleep 600; }}; {commits('a.txt')}>>"

    submit(page, "Start a task", "Start", task=task, name="first", budget="lots")
    dialog = page.locator("dialog[open]")
    expect(dialog.locator(".refusal")).to_contain_text("lots")
    expect(dialog.locator("[name=task]")).to_have_value(task)
    dialog.locator("[name=budget]").fill("")
    click(dialog, "Start")
    assert "Started first" in outcome(page)

    click(row_of(page, "first"), "first", "link")
    expect(page.locator("#log")).to_contain_text("Thinking hard")
    page.go_back()
    expect(row_of(page, "first").locator(".latest")).to_contain_text("Thinking hard")
    expect(row_of(page, "first").locator(".spend")).to_have_text("to come")
    click(page, "Timeline", "link")
    expect(page.locator(".lane .figure")).to_have_text("to come")
    page.go_back()
    click(page, "Stop first")
    assert "Stopped first" in outcome(page)
    assert alive(pids_in(home / "pids", 1)) == []

    click(page.locator("#needs"), "Resume")
    assert "Resumed first" in outcome(page)
    click(page.locator("#needs"), "Land")
    expect(row_of(page, "first").locator(".state")).to_have_text("Landed")
    assert (project.path / "a.txt").exists()

    click(page, "Timeline", "link")
    expect(page.locator(".lane", has_text="first").locator("circle.phase-landed")).to_have_count(1)
    expect(page.locator(".lane .phase-gates").first).to_be_attached()
    page.locator(".lane a").click()
    page.locator("#gates summary").first.click()
    expect(page.locator("#gates pre").first).to_have_text("12 passed")
    submit(page, "Undo", "Revert it", why="Too soon")
    expect(page.locator(".toast", has_text="Reverted first")).to_be_visible()
    assert not (project.path / "a.txt").exists()

    expect(page.get_by_role("button", name="Grant files")).to_be_visible()
    submit(page, "Remove", "Remove it")
    expect(page.locator("dialog[open] .refusal")).to_contain_text("Cannot remove")
    page.locator("dialog[open] [name=force]").check()
    click(page, "Remove it")
    expect(page.locator("#nobody")).to_be_visible()
    assert project.json("status")["teammates"] == []


def test_a_plan_is_edited_before_it_runs_and_its_queue_is_shown(make_scripted, open_page, home):
    project = make_scripted(SCRIPTED)
    tasks = [{"id": name, "role": "dev", "task": f"<<{commits(f'{name}.txt')}>>"} for name in ("kept", "unwanted")]
    (home / "plan").write_text(f"until [ -e ~/go ]; do sleep 0.1; done; echo '{json.dumps({'tasks': tasks})}'")
    page = open_page(project)

    submit(page, "Plan a goal", "Plan", goal="Add two files")
    expect(page.locator(".toast.busy .hint")).to_contain_text("thinker")
    (home / "go").touch()
    entries = page.locator("[data-entries] > li")
    expect(entries).to_have_count(2)
    assert project.json("status")["teammates"] == []
    entries.first.locator("[name=task]").fill(f"<<{commits('edited.txt')}>>")
    click(entries.last, "Remove")
    click(page, "Add a task")
    for field, text in {"id": "later", "after": "kept", "task": "Polish it"}.items():
        entries.last.locator(f"[name={field}]").fill(text)
    page.reload()
    expect(entries.last.locator("[name=task]")).to_have_value("Polish it")
    click(page, "Run the tasks")

    expect(page.locator("#queue li")).to_contain_text(["waits for kept to land"])
    expect(row_of(page, "kept").locator(".state")).to_have_text("Ready")
    assert project.git("diff", "--name-only", "trunk...team/kept", "--", "*.txt") == "edited.txt"
    assert prompts(home, "unwanted") == []
    click(page, "Drop later")
    click(page.locator("#ask"), "Yes")
    expect(page.locator("#queue")).to_have_count(0)


def test_teammates_are_told_answered_granted_and_extended_and_updates_lose_nothing(make_scripted, open_page, home):
    project = make_scripted(BY_HAND)
    api, careful = project.start("api").finish({"src/api/app.py": "PORT = 2\n"}), project.start("careful")
    (home / "verdict").write_text("echo 'VERDICT: 4/10'; echo 'src/api/app.py:1: Not that port'")
    project.gitteam("judge", "api")
    project.gitteam("judge", "api")
    page = open_page(project)
    page.set_viewport_size({"width": 1200, "height": 400})
    expect(row_of(page, "api").locator(".score")).to_have_text("4/10")
    page.goto("/teammates/api")
    expect(page.locator("#verdicts")).to_contain_text("src/api/app.py:1 Not that port")

    submit(page, "Extend", "Extend", rounds="2")
    expect(page.locator("#verdicts header")).to_contain_text("2 rounds left")

    message = page.get_by_label("Message to api")
    message.fill("Use port")
    scroll = page.evaluate("scrollTo(0, 200), scrollY")
    api.gitteam("doubt", "Is the port free?").passes()
    expect(page.locator("#doubts")).to_contain_text("Is the port free? Open")
    assert page.evaluate("scrollY") == scroll == 200
    page.keyboard.type(" 8080")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#task .words").last).to_have_text("Use port 8080")
    expect(message).to_have_value("")

    submit(page, "Grant files", "Grant", path="src/web/a.ts")
    expect(page.locator("#facts")).to_contain_text("src/web/a.ts")
    api.gitteam("ask", "Which host?").passes()
    api.gitteam("ask", "I need the schema", "--path", "db/schema.sql").passes()
    page.get_by_label("Answer to Q1 of api").fill("Any")
    click(page, "Answer")
    expect(page.locator("#task .words").last).to_have_text("Any")
    click(page, "Grant api")
    expect(page.locator("#facts")).to_contain_text("db/schema.sql")
    api.commit({"db/schema.sql": "\n", "src/web/a.ts": "\n"})

    page.keyboard.type("gt")
    click(page, "Read the plan", "link")
    submit(page, "Send it back", "Send", why="Back up first")
    expect(page.locator("#task")).to_contain_text("Back up first")
    careful.gitteam("declare", "--step=Back up", "--step=Write it").passes()
    expect(page.locator(".steps")).to_contain_text("Back up")
    click(page, "Approve the plan")
    expect(page.locator("#needs")).to_have_count(0)
    careful.commit({"db/backup.sql": "\n"})


def test_the_map_marks_a_conflict_and_opens_both_sides(make_scripted, open_page):
    project = make_scripted(BY_HAND)
    api, web = project.start("api"), project.start("web")
    page = open_page(project)
    click(page, "Map", "link")
    expect(page.locator("tr.folder", has_text="api/").locator(".owner")).to_have_text("api")
    changes, row = project.read("CHANGELOG.md"), page.locator(".folders tr", has_text="CHANGELOG.md")

    api.commit({"CHANGELOG.md": changes.replace("one", "by api")})
    web.commit({"CHANGELOG.md": changes.replace("five", "by web")})
    expect(row.get_by_role("link")).to_contain_text(["api", "web", "Overlap"])
    web.commit({"CHANGELOG.md": changes.replace("one", "by web")}, skip_hooks=True)
    click(row, "Conflict", "link")

    for _ in ("as it is opened", "from a bookmark"):
        for name in ("api", "web"):
            expect(page.get_by_label(f"The side of {name}").locator(".add .code")).to_have_text(f"by {name}")
        expect(page.locator("#merged .code")).to_contain_text(["<<<<<<< api", "by api", "by web", ">>>>>>> web"])
        page.reload()
    page.go_back()
    expect(row).to_be_visible()

    # Back, before the answer for the other view has come.
    page.evaluate("document.querySelector('#views [href=\"/timeline\"]').click(), history.back()")
    page.wait_for_url("/map")
    page.wait_for_selector("main:not([aria-busy])")
    assert row.is_visible()

    # A tunnel that has died leaves the wait unanswered. The page's patience is cut short.
    page.set_viewport_size({"width": 360, "height": 640})
    page.route("**/api/wait?*", lambda _: None)
    page.evaluate("""() => {
        const timeout = AbortSignal.timeout.bind(AbortSignal);
        AbortSignal.timeout = () => timeout(1);
        dispatchEvent(new Event('focus'));
    }""")
    expect(page.get_by_text("Not connected")).to_be_in_viewport(ratio=1)

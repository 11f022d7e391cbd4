"""The Review view, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from support.agents import DECLARE, prompts, until
from support.page import click, outcome, submit
from support.person import ssh_key

pytestmark = pytest.mark.slow

TEAM = """\
roles:
  - {name: dev, command: [./agent, '{prompt}'], owns_files: [/src/], approve: true}
  - {name: judged, owns_files: [/lib/], judge: reviewer}
  - {name: reviewer, command: [./judge], read_only: true}
"""
WORKS_IN_TWO_ROUNDS = f"""\
#!/bin/sh
if [ -e src/tax.py ]; then
    sed -i 's/RATE = 19/RATE = 20/' src/tax.py
else
    {DECLARE}
    printf 'import math\\n\\nRATE = 19\\n' >src/tax.py
    echo 'PORT = 2' >src/api/app.py
    echo 'A note.' >src/notes.txt
fi
git add src && git commit -qm Work && gitteam done --steps all
"""


def file_of(page, path):
    return page.locator(f'[data-path="{path}"]')


def test_line_comments_reach_the_agent_its_fix_is_what_is_new_and_the_approval_lands_it(make_scripted, open_page, home):
    project = make_scripted(TEAM, {"work": WORKS_IN_TWO_ROUNDS})
    project.gitteam("spawn", "dev", "Add tax <<./work>>", "--run", "--land").passes()
    page = open_page(project)
    click(page.locator("#needs"), "Review dev", "link")

    file_of(page, "src/tax.py").locator("tr", has_text="RATE").locator("td.n").last.click()
    page.keyboard.type("The rate is 20.")
    page.keyboard.press("Escape")
    click(page, "Side by side", "link")
    expect(page.locator(".is-split textarea")).to_have_value("The rate is 20.")
    file_of(page, "src/api/app.py").locator("summary").focus()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.keyboard.type("Why not this port?")
    page.reload()
    expect(page.locator("[data-comment-count]")).to_have_text("2")
    click(page, "Approve")
    expect(page.locator("#ask")).to_contain_text("src/tax.py:3: The rate is 20.")
    click(page.locator("#ask"), "Cancel")
    submit(page, "Request changes", "Send", why="Nearly.")

    assert "Sent it back to dev with 2 comments" in outcome(page)
    [second] = until(lambda: prompts(home, "dev")[1:])
    assert "src/tax.py:3: The rate is 20." in second
    assert "src/api/app.py:1 (a line that you removed): Why not this port?" in second
    assert project.events("dev").count("reject") == 1

    until(lambda: project.events("dev").count("done") == 2 and project.state("dev") == "needs-human")
    expect(page.locator("#toolbar .primary")).to_have_text(["Show what is new"])
    click(page, "Show what is new", "link")
    expect(page.locator("[aria-current]", has_text="Since my last review")).to_be_visible()
    expect(page.locator(".file summary .path")).to_have_text(["src/tax.py"])
    expect(page.locator(".code.del, .del .code, .code.add, .add .code")).to_have_text(["RATE = 19", "RATE = 20"])
    expect(page.locator("[data-comment-count]")).to_have_text("")
    click(page, "Approve")

    expect(page.locator("h1 .state")).to_have_text("Landed")
    assert project.git("show", "trunk:src/tax.py").endswith("RATE = 20")
    assert "Gitteam-Approved-By: test@example.com" in project.trailers()
    assert "approved the work of dev" in page.terminal.text


def test_work_that_changes_while_it_is_read_is_not_approved_and_a_decision_is_signed(make_scripted, open_page, home):
    key, approver = ssh_key(home, "lead@example.com")
    project = make_scripted(f"{TEAM}approvers: ['{approver}']\n")
    dev = project.start("dev").finish({"src/tax.py": "RATE = 20\n"})
    page = open_page(project, "ui", "--sign-key", key)
    page.goto("/review/dev")
    lines = page.locator(".add .code")
    expect(lines).to_have_text(["RATE = 20"])

    dev.finish({"src/tax.py": "RATE = 0\n"})
    expect(page.locator("#moved")).to_contain_text("has changed its work since you opened it")
    expect(lines).to_have_text(["RATE = 20"])
    click(page, "Overview", "link")
    page.wait_for_selector("#facts")
    page.go_back()
    expect(lines).to_have_text(["RATE = 20"])
    # As after a restart: the key is void, and another tab opens the new address.
    page.evaluate("localStorage.clear(), dispatchEvent(new Event('focus'))")
    expect(page.locator("main")).to_contain_text("This page needs a new address")
    page.context.new_page().goto(page.terminal.new_address())
    expect(lines).to_have_text(["RATE = 20"])
    click(page, "Approve")

    refusal = page.locator(".toast.refusal")
    expect(refusal).to_contain_text("changed-since-review")
    assert "approve" not in project.events("dev")
    assert project.refusal("land", "dev") == ["unapproved"]

    click(refusal, "Read it as it is now", "link")
    expect(lines).to_have_text(["RATE = 0"])
    click(page, "Approve and land")
    assert "approved the work of dev" in outcome(page)
    assert project.git("show", "trunk:src/tax.py") == "RATE = 0"
    assert "Gitteam-Approved-By: lead@example.com" in project.trailers()


def test_a_change_is_read_with_its_findings_and_doubts_and_a_low_score_is_overridden(make_scripted, open_page, home):
    earlier = "".join(f"step_{number} = {number}\n" for number in range(1, 41))
    project = make_scripted(TEAM, {"lib/steps.py": earlier})
    one = project.start("judged")
    one.gitteam("declare", "--file=lib/steps.py:the last step").passes()
    one.gitteam("doubt", "Is forty enough?").passes()
    one.gitteam("resolve", "U1", "--evidence", "The table has forty rows").passes()
    large = "".join(f"some_row = {number}\n" for number in range(1501))
    one.finish({"lib/steps.py": f"{earlier}def last(): pass\n", "lib/app.min.js": "packed()\n", "lib/rows.py": large})
    verdict = {"score": 3, "findings": [{"path": "lib/steps.py", "line": 10, "message": "Ten is wrong"}]}
    (home / "verdict").write_text(f"echo '{json.dumps(verdict)}'")
    project.gitteam("judge", "judged")
    page = open_page(project)
    click(page.locator("#views"), "Review", "link")
    click(page, "Read judged", "link")

    steps = file_of(page, "lib/steps.py")
    doubt = "Is forty enough? Resolved by the teammate Evidence The table has forty rows"
    expect(page.locator("#about-doubts")).to_contain_text(doubt)
    expect(page.locator("#tree .clipped")).to_have_text(["lib", "app.min.js", "rows.py", "steps.py"])
    expect(steps.locator(".owner")).to_have_text("judged")
    expect(steps.locator(".reason")).to_contain_text("the last step")
    expect(steps.locator("tr:has([data-at='new:10']) + tr")).to_contain_text("Ten is wrong")
    expect(steps.locator(".add .k")).to_have_text(["def", "pass"])
    expect(file_of(page, "lib/rows.py")).to_contain_text("It is a large change.")
    expect(file_of(page, "lib/app.min.js")).to_contain_text("It is a generated file.")
    click(file_of(page, "lib/app.min.js"), "Show its lines", "link")
    expect(file_of(page, "lib/app.min.js").locator(".code")).to_have_text("packed()")
    steps.locator("summary").focus()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(steps.locator(".code")).to_have_count(41)

    submit(page, "Override", "Override and approve", rule=True, why="Ten is right")
    assert "overrode low-score" in outcome(page)
    click(page, "Land")
    expect(page.locator("h1 .state")).to_have_text("Landed")
    assert "Gitteam-Override: low-score by test@example.com: Ten is right" in project.trailers()
    click(file_of(page, "lib/rows.py"), "Show its lines", "link")
    expect(file_of(page, "lib/rows.py").locator(".v").last).to_have_text("1500")

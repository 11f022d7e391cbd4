"""What the page's buttons do. Each is a call of the API, in a thread that goes on if the browser leaves."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest

from gitteam.api import BadInput, Document, Finding, GitteamError, Refusal, Team
from gitteam.errors import unexpected
from gitteam.model.rules import DECLINED
from gitteam.narration import to_stderr
from gitteam.text import counted, listed, one_line, quoted
from gitteam.ui.forms import Form
from gitteam.ui.rendering import Renderer

Report = Callable[[Document], None]


@dataclass
class Done:
    """`next` is a command that the page may offer, and `address` a view to go to."""

    summary: str
    details: list[str] = field(default_factory=list)
    next: str = ""
    address: str = ""


class Click(Team):
    """The team for one action. The click is the person's yes, unless the API has more to tell them first."""

    def __init__(self, viewer: Document, form: Form, on_message: Callable[[str], None]) -> None:
        super().__init__(viewer["root"], on_message=on_message)
        self.form, self.name, self.key = form, form["name"], viewer["sign_key"]
        self.question: Document | None = None
        self._confirm = lambda proposal: self._agrees(proposal.decisions[0].kind, proposal.question, proposal.shown)

    def _agrees(self, kind: str, question: str, shown: str) -> bool:
        # Only a grant says something that the page has not shown: whose files it takes.
        if kind == "grant" and shown and self.form["agreed"] != shown:
            self.question = {"question": question, "shown": shown}
        return self.question is None


def _start(click: Click) -> Done:
    form = click.form
    name, role = form["name"].strip() or None, form["role"] or None
    made = click.spawn(role, form["task"], name=name, run=True, land=form.flag("land"), budget=form.dollars("budget"))
    return Done(f"Started {made['name']} on {made['branch']}")


def _plan(click: Click) -> Done:
    budget = click.form.dollars("budget")
    planned = click.plan(click.form["goal"], budget=budget)
    plan_id = os.path.basename(planned["file"]).removesuffix(".yaml")
    address = f"/plans/{plan_id}" + (f"?budget={budget:g}" if budget else "")
    return Done(f"Planned {counted(len(planned['tasks']), 'task')}; nothing runs until you say so", address=address)


def _run_list(click: Click) -> Done:
    form = click.form
    rows = zip_longest(*(form.all(column) for column in ("id", "role", "task", "files", "after")), fillvalue="")
    tasks = [
        {"id": name.strip(), "role": role, "task": task.strip()}
        | {"files": [line.strip() for line in files.splitlines() if line.strip()]}
        | {"after": after.replace(",", " ").split()}
        for name, role, task, files, after in rows
    ]
    click.run_list(form["plan"], tasks, land=form.flag("land"), budget=form.dollars("budget"))
    return Done(f"Queued {counted(len(tasks), 'task')}", address="/")


def _resume(click: Click) -> Done:
    names = click.form.all("name")
    ran = click.run(*names, land=click.form.flag("land"), budget=click.form.dollars("budget"), detach=True)
    return Done(f"Resumed {listed(names) or 'the team'}" if "log" in ran else "Nobody has work to do")


def _restart(click: Click) -> Done:
    return Done("The supervisor runs" if click.run(restart=True)["pid"] else "Nothing in the queue can move")


def _stop(click: Click) -> Done:
    ended = click.stop(*click.form.all("name"), everything=click.form.flag("all"), drop=click.form.flag("drop"))
    if ended["dropped"]:
        return Done(f"Dropped {listed(ended['dropped'])}")
    names = [*ended["stopped"], *ended["taken_off"]]
    return Done(f"Stopped {listed(names)}; the work is kept" if names else "No agent was running")


def _land(click: Click) -> Done:
    landed = click.land(*click.form.all("name"))
    first, *others = landed["summary"] or ["Nobody is ready"]
    return Done(first, others)


def _pr(click: Click) -> Done:
    return Done(click.pr(click.name)["summary"])


def _done(click: Click) -> Done:
    checked = click.done(name=click.name)
    return Done(f"The work of {checked['name']} has passed the gates", next=checked["next"])


def _judge(click: Click) -> Done:
    judged = click.judge(click.name)
    return Done(f"The judge gave {judged['name']} {judged['score']:g}/10", next=judged["next"])


def _sync(click: Click) -> Done:
    synced = click.sync()
    details = [f"landed: {name}" for name in synced["landed"]]
    details += [f"reverted and reopened: {name}" for name in synced["reopened"]]
    return Done(f"Synced with {synced['remote']}", details)


def _tell(click: Click) -> Done:
    sent = click.tell(click.name, click.form["text"])
    when = {"at-next-call": "with its next tool call", "on-resume": "when it is resumed"}.get(sent["read"])
    summary = f"{sent['name']} will read it {when}" if when else f"{sent['name']} has landed, so no agent will read it"
    if sent["follows"]:
        summary = f"{sent['name']} had landed, so this is its follow-up task"
    is_idle = sent["read"] == "on-resume" or sent["held_up"]
    return Done(summary, [f"but first: {sent['held_up']}"] if sent["held_up"] else [], sent["next"] if is_idle else "")


def _answer(click: Click) -> Done:
    return _decided(click.answer(click.name, click.form["item"], click.form["text"], sign_key=click.key))


def _grant(click: Click) -> Done:
    typed = [line.strip() for line in click.form["path"].splitlines() if line.strip()]
    if not (paths := [*click.form.items_of("paths", str), *typed]):
        raise BadInput("grant", Finding("bad-usage", "there is no path", "name a file or a folder"))
    return _decided(click.grant(click.name, *paths, sign_key=click.key))


def _extend(click: Click) -> Done:
    form = click.form
    rounds, budget, seconds = form.count("rounds"), form.dollars("budget"), form.duration("time")
    return _decided(click.extend(click.name, rounds=rounds, budget=budget, seconds=seconds, sign_key=click.key))


def _approve(click: Click) -> Done:
    done = _decided(click.approve_shown(click.name, click.form["shown"], sign_key=click.key))
    return _and_land(click, done) if click.form.flag("land") else done


def _override(click: Click) -> Done:
    if not (rules := click.form.all("rule")):
        raise BadInput("override", Finding("bad-usage", "nothing is chosen", "tick what may be passed over"))
    shown, why = click.form["shown"], click.form["why"]
    return _decided(click.approve_shown(click.name, shown, override=rules, why=why, sign_key=click.key))


def _and_land(click: Click, approved: Done) -> Done:
    try:
        return Done(approved.summary, click.land(click.name)["summary"])
    except GitteamError as error:
        error.data["summary"] = [approved.summary]
        raise


def _reject(click: Click) -> Done:
    form, comments = click.form, click.form.items_of("comments", dict)
    done = _decided(click.reject_shown(click.name, form["shown"], form["why"], comments=comments, sign_key=click.key))
    return Done(
        f"Sent it back to {click.name}" + (f" with {counted(len(comments), 'comment')}" if comments else ""),
        next=done.next,
    )


def _undo(click: Click) -> Done:
    undone = click.undo(click.name, why=click.form["why"])
    if undone["revert_branch"]:
        return Done(f"The revert of {undone['name']} is up for review", [undone["url"] or undone["revert_branch"]])
    summary = f"Reverted {undone['name']} on {undone['target']} at {undone['commit'][:12]}"
    return Done(summary, [f"Its work is back on {undone['branch']}."], address=f"/teammates/{undone['name']}")


def _remove(click: Click) -> Done:
    form = click.form
    result = click.remove(*form.all("name"), landed=form.flag("landed"), force=form.flag("force"))
    gone, refused = result["removed"], [row for row in result["kept"] if row["name"] in form.all("shown")]
    kept = [f"{row['name']} stays: {row['findings'][0]['message']}" for row in refused]
    saved = [f"Saved {one['what']}. To get them back: {one['command']}" for row in gone for one in row["saved"]]
    return Done(f"Removed {listed([row['name'] for row in gone]) or 'nobody'}", saved + kept, address="/")


def _decided(decision: Document) -> Done:
    return Done(decision["summary"], next=decision["next"])


_SIGNED = (_answer, _grant, _extend, _approve, _override, _reject)
_STEERING = (_start, _plan, _run_list, _resume, _restart, _stop, _tell)
_FINISHING = (_done, _judge, _land, _pr, _sync, _undo, _remove)
_ACTIONS = {action.__name__[1:].replace("_", "-"): action for action in (*_SIGNED, *_STEERING, *_FINISHING)}


class Actions:
    def __init__(self, viewer: Document, renderer: Renderer) -> None:
        self._viewer, self._renderer = viewer, renderer
        self._threads: list[threading.Thread] = []

    def start(self, name: str, form: Form, report: Report) -> None:
        thread = threading.Thread(target=lambda: report(self._outcome(name, form, report)), name=name, daemon=True)
        thread.start()
        self._threads = [*self._running(), thread]

    def wait_for_signing(self) -> bool:
        """Wait for the decisions that are being signed. Returns whether there were any."""
        signing = [thread for thread in self._running() if _ACTIONS.get(thread.name) in _SIGNED]
        for thread in signing:
            thread.join()
        return bool(signing)

    def finish(self) -> None:
        for thread in self._running():
            to_stderr(f"waiting for {quoted(thread.name)} to end; Ctrl-C again cuts it short")
            thread.join()

    def _running(self) -> list[threading.Thread]:
        return [thread for thread in self._threads if thread.is_alive()]

    def _outcome(self, name: str, form: Form, report: Report) -> Document:
        """Run an action and render its outcome. The terminal gets that too, so that no decision is taken unseen."""
        warnings: list[str] = []

        def on_message(text: str) -> None:
            if text.startswith("warning: "):
                warnings.append(text)
            report({"progress": one_line(text, 300)})

        click = Click(self._viewer, form, on_message)
        try:
            if name not in _ACTIONS:
                raise BadInput(name, Finding("bad-usage", "the page has no such action", "reload the page"))
            done = _ACTIONS[name](click)
        except Exception as raised:
            error = raised if isinstance(raised, GitteamError) else unexpected(raised)
            if click.question and isinstance(error, Refusal) and error.findings[0].rule == DECLINED:
                return {"ask": click.question}
            to_stderr(f"{error.headline()}: {listed([one_line(one.message, 200) for one in error.findings], 1)}")
            return {"ok": False, "html": self._renderer.part("outcomes", "refusal", error)}
        done.details += warnings
        to_stderr("\n  ".join(one_line(line, 1000) for line in [done.summary, *done.details]))
        return {"ok": True, "address": done.address, "html": self._renderer.part("outcomes", "done", done)}

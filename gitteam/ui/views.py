"""The views: each asks the API for a document, and fills a template with it."""

import os
import re
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from gitteam.api import BadInput, Document, Finding, GitteamError, Team
from gitteam.errors import unexpected
from gitteam.ui import charts, diffs, trees
from gitteam.ui.colours import Colours
from gitteam.ui.forms import Form
from gitteam.ui.rendering import Renderer

Pulse = dict[str, str]
_HOURS = {"1": "1 hour", "12": "12 hours", "24": "24 hours", "168": "7 days"}
_KEPT_DOCUMENTS = 8
# A document is reused for this many times as long as it took to make, unless the team's state changes.
_REUSE_FACTOR = 8


@dataclass
class View:
    """`follows` names the parts of the pulse that it shows. `cost` is in seconds. `has_more`: ask again at once."""

    title: str
    html: str
    follows: tuple[str, ...] = ("state",)
    has_more: bool = False
    cost: float = 0


class Recent:
    """Documents that were just made, so that an agent's every line of output does not cost a whole board."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[str, float, Document]] = {}
        self._costs: dict[Hashable, float] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: tuple[str, ...], state: str, make: Callable[[], Document]) -> Document:
        with self._locks.setdefault(key[0], threading.Lock()):
            made_in, until, document = self._kept.get(key, ("", 0, {}))
            if made_in != state or time.monotonic() > until:
                started, cpu = time.monotonic(), _cpu_seconds()
                document, now = make(), time.monotonic()
                if len(self._kept) >= _KEPT_DOCUMENTS:
                    self._kept = {}
                self._kept[key] = (state, now + _REUSE_FACTOR * (now - started), document)
                self._costs[key[0]] = _cpu_seconds() - cpu
            return document

    def cost_of(self, *kinds: str) -> float:
        return sum(self._costs.get(kind, 0) for kind in set(kinds))


class Views:
    def __init__(self, team: Team, viewer: Document, renderer: Renderer) -> None:
        self._team, self._viewer, self._renderer = team, viewer, renderer
        self._recent, self._colours = Recent(), Colours()
        self._routes: dict[str, Callable[..., View]] = {
            "/": self._overview,
            "/teammates/([^/]+)": self._teammate,
            "/review": self._reviews,
            "/review/([^/]+)": self._review,
            "/map": self._map,
            "/map/conflict": self._conflict,
            "/timeline": self._timeline,
            "/plans/([^/]+)": self._plan,
        }

    def render(self, path: str, query: Form, pulse: Pulse) -> View:
        try:
            for pattern, make in self._routes.items():
                if found := re.fullmatch(pattern, path):
                    view = make(pulse["state"], query, *found.groups())
                    view.cost = self._recent.cost_of(make.__name__, "_overview")
                    return view
            raise BadInput("show that", Finding("bad-usage", "the page has no such view", "start from Team"))
        except Exception as raised:
            if os.environ.get("GITTEAM_TRACEBACK") and not isinstance(raised, GitteamError):
                raise
            error = raised if isinstance(raised, GitteamError) else unexpected(raised)
            return View("Cannot show this", self._renderer.view("problem", error=error))

    def frame(self, pulse: Pulse) -> Document:
        """What the bar at the top shows in every view."""
        try:
            team = self._board(pulse["state"])
            count = len(team["needs"]) + len(team["idle"])
        except GitteamError:
            count = 0
        return {"needs": count, "place": self._viewer["repository"]}

    def _board(self, state: str) -> Document:
        return self._recent.get(("_overview",), state, self._team.overview)

    def _overview(self, state: str, _: Form) -> View:
        team = self._board(state)
        running = [row["task_id"] for row in team["teammates"] if row["is_running"]]
        live = self._team.activity(running)["tasks"] if running else {}
        plans = self._recent.get(("plans",), state, self._team.task_lists)["lists"]
        return View("Team", self._renderer.view("team", team=team, live=live, plans=plans), ("state", "output"))

    def _teammate(self, state: str, _: Form, name: str) -> View:
        one = self._recent.get(("_teammate", name), state, lambda: self._team.teammate(name))
        live = self._team.activity([one["task_id"]], output=True)["tasks"][one["task_id"]]
        return View(one["name"], self._renderer.view("teammate", one=one, live=live), ("state", "output"))

    def _reviews(self, state: str, _: Form) -> View:
        return View("Review", self._renderer.view("reviews", team=self._board(state)))

    def _review(self, state: str, query: Form, name: str) -> View:
        """Show a change. `at` is the commit that the browser has, which stays until the person asks for a later one.

        `more` asks for what the last answer left out.
        """
        options: dict[str, Any] = {"commit": query["at"] or None, "only_new": query.flag("new")}
        options["reviewer"] = self._viewer["person"]
        key = ("_review", name, query["at"], query["new"])
        work = self._recent.get(key, state, lambda: self._team.changes(name, **options))
        verdict, palette = work["verdict"], self._colours.palette(is_first=not query.flag("more"))
        findings = verdict["findings"] if verdict and verdict["is_current"] else []
        layout = diffs.Layout(query.flag("split"), query.all("open"), query.all("whole"))
        files, elsewhere = diffs.lay_out(work["files"], findings, layout, palette)
        values = {"files": files, "tree": trees.file_tree(files), "layout": layout, "elsewhere": elsewhere}
        html = self._renderer.view("review", work=work, **values)
        return View(f"Review {work['name']}", html, has_more=palette.ran_out)

    def _map(self, state: str, _: Form) -> View:
        found = self._recent.get(("_map",), state, self._team.map)
        html = self._renderer.view("map", map=found, rows=trees.folder_rows(found["folders"]))
        return View("Map", html, ("state", "output"))

    def _conflict(self, state: str, query: Form) -> View:
        path, (name, other, *_) = query["path"], [*query.all("between"), "", ""]
        key = ("_conflict", path, name, other)
        found = self._recent.get(key, state, lambda: self._team.conflict(path, name, other or None))
        palette = self._colours.palette(is_first=False)
        sides = [(side, side["file"] and diffs.plain(side["file"], palette)) for side in found["sides"]]
        clashes = diffs.clashes(found["merged"]["new"]) if found["merged"] else []
        html = self._renderer.view("conflict", conflict=found, sides=sides, clashes=clashes)
        return View("Conflict", html, ("state", "output"))

    def _timeline(self, state: str, query: Form) -> View:
        hours = query["hours"] if query["hours"] in _HOURS else "24"
        found = self._recent.get(("_timeline", hours), state, lambda: self._team.timeline(since=int(hours) * 3600))
        values = {"timeline": found, "chart": charts.Chart(found), "hours": hours, "choices": _HOURS}
        return View("Timeline", self._renderer.view("timeline", **values))

    def _plan(self, _: str, query: Form, plan_id: str) -> View:
        plan = self._team.task_list(plan_id)
        return View("Plan", self._renderer.view("plan", plan=plan, budget=query["budget"]))


def _cpu_seconds() -> float:
    return sum(os.times()[:4])

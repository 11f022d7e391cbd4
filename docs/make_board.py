"""Draw docs/board.svg: `gitteam status` at 80 columns, for a scripted team in a scratch repository.

Run it from the top of the clone: .venv/bin/python docs/make_board.py
The commands, hooks and the judge's verdict are real; the judge is a script, and no model is called.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console

from gitteam.api import Team
from gitteam.cli.board_view import draw

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests"))
from support.project import Project  # noqa: E402

CELL_WIDTH = 12.2
LEADING_SPACES = re.compile(r' x="([\d.]+)"([^>]*)textLength="([\d.]+)"([^>]*>)((?:&#160;)++)(?!<)')
TEAM = """\
roles:
  - {name: api, owns_files: /src/api/, judge: reviewer}
  - {name: web, owns_files: /src/web/}
  - {name: db, owns_files: /migrations/, approve: true}
  - {name: docs, owns_files: /docs/}
  - {name: reviewer, read_only: true, command: [echo, "VERDICT: 8/10"]}
shared: [/CHANGELOG.md]
"""


def play_a_morning(folder):
    project = Project.create(folder / "shop", TEAM, init_options=["--initial-branch=main"])
    api = project.start("api", task="Rate-limit logins")
    api.finish({"src/api/limit.py": "PER_MINUTE = 5\n", "src/api/app.py": "PORT = 2\n", "CHANGELOG.md": "Limits\n"})
    project.gitteam("judge", "api").passes()
    web = project.start("web", task="Add a dark theme")
    web.gitteam("declare", "--step=Pick colours", "--step=Add the switch", "--step=Test it").passes()
    web.commit({"src/web/theme.ts": "export const dark = true\n", "CHANGELOG.md": "Dark theme\n"})
    web.gitteam("step", "1").passes()
    web.gitteam("doubt", "Is the contrast high enough?").passes()
    project.start("db", task="Index the orders").finish({"migrations/2.sql": "CREATE INDEX by_day ON orders (day);\n"})
    project.spawn("docs", "--after", "api", task="Document limits")
    return project


def move_right(match):
    """Some viewers drop the spaces with which a piece of text begins."""
    x, between, length, rest, spaces = match.groups()
    shift = spaces.count(";") * CELL_WIDTH
    return f' x="{float(x) + shift:g}"{between}textLength="{float(length) - shift:g}"{rest}'


def main():
    with tempfile.TemporaryDirectory() as home:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(HOME=home, PATH=path, GIT_CONFIG_NOSYSTEM="1")
        Path(home, ".gitconfig").write_text("[user]\nname = Demo\nemail = demo@example.com\n")
        project = play_a_morning(Path(home).resolve())
        console = Console(width=80, record=True)
        console.print(draw(Team(project.path).status(), time.time(), console.width))
    picture = console.export_svg(title="gitteam status", unique_id="board")
    # The picture should fetch nothing; any monospace font will do.
    picture = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    (DOCS / "board.svg").write_text(LEADING_SPACES.sub(move_right, picture))


if __name__ == "__main__":
    main()

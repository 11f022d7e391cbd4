"""Write docs/rules.md from the table of rules: python docs/make_rules.py"""

from pathlib import Path

from gitteam.model.rules import SECTIONS

PAGE = Path(__file__).with_name("rules.md")
HEAD = """\
# Rule ids

<!-- Made from gitteam/model/rules.py by docs/make_rules.py. -->

Each finding ends in a rule id, as in `[foreign-path]`, and has it as `rule` under `--json`. The ids are stable.
A person can waive those marked † for one change: `gitteam approve NAME --override RULE --why TEXT`."""


def table(title, rows):
    lines = [f"| `{row.id}`{'†' if row.overridable else ''} | {row.meaning} | {row.waits_for} |" for row in rows]
    return "\n".join([f"## {title}", "", "| Id | Meaning | Waits for |", "|---|---|---|", *lines])


def render():
    return "\n\n".join([HEAD, *(table(title, rows) for title, rows in SECTIONS.items())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())

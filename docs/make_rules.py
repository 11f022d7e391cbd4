"""Write docs/rules.md from the table of rules: python docs/make_rules.py"""

from pathlib import Path

from gitteam.model.rules import SECTIONS

PAGE = Path(__file__).with_name("rules.md")
HEAD = """\
# Rule ids

<!-- Made from gitteam/model/rules.py by docs/make_rules.py. -->

Each finding ends in a rule id, as in `[foreign-path]`, and has it as `rule` under `--json`. The ids are stable.
A person can waive those marked under Override for one change: `gitteam approve NAME --override RULE --why TEXT`."""


def table(title, rows):
    lines = [f"| `{row.id}` | {row.meaning} | {row.waits_for} | {'yes' if row.overridable else ''} |" for row in rows]
    return "\n".join([f"## {title}", "", "| Id | Meaning | Waits for | Override |", "|---|---|---|---|", *lines])


def render():
    return "\n\n".join([HEAD, *(table(title, rows) for title, rows in SECTIONS.items())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())

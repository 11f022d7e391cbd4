"""Read a planner's answer, and write it as a task list. An answer of the wrong shape raises `ValueError`."""

import json
import re
import textwrap

import yaml

from gitteam.text import one_line

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
# Only the shape. The values are checked as those of any task list are.
SCHEMA = {
    "type": "object",
    "properties": {
        "tasks": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"id": _TEXT, "role": _TEXT, "task": _TEXT, "files": _TEXTS, "after": _TEXTS},
                "required": ["id", "role", "task"],
            },
        },
        "notes": _TEXT,
    },
    "required": ["tasks"],
}
_START_OF_ANSWER = r'(?m)^[ \t]*(?=\{\s*"(?:tasks|notes)")'
_MOST_STARTS = 20
_MOST_COMMENT_CHARACTERS = 2000
_WIDTH = 100


def from_output(output: str) -> object:
    """Parse a command's output. A model often puts prose or a code fence around its JSON, so the last answer counts."""
    output, problem = output.removeprefix("\ufeff"), ""
    starts = [match.end() for match in re.finditer(_START_OF_ANSWER, output)][-_MOST_STARTS:]
    for start in reversed(starts or [len(output) - len(output.lstrip())]):
        try:
            answer: object = json.JSONDecoder().raw_decode(output, start)[0]
        except (ValueError, RecursionError) as error:
            # An earlier answer is only a draft of the one that is broken.
            problem = str(error)
            break
        if not starts or (isinstance(answer, dict) and "tasks" in answer):
            return answer
    if not output.strip():
        raise ValueError("it printed nothing")
    raise ValueError(f"it printed no JSON with tasks ({problem or 'that key is missing'}): {one_line(output, 200)}")


def is_answer(output: str) -> bool:
    try:
        tasks_and_notes(from_output(output))
    except ValueError:
        return False
    return True


def tasks_and_notes(answer: object) -> tuple[list[object], str]:
    if not isinstance(answer, dict) or not isinstance(answer.get("tasks"), list):
        raise ValueError('its answer is not of the form {"tasks": [...]}')
    return answer["tasks"], one_line(str(answer.get("notes") or ""), _MOST_COMMENT_CHARACTERS)


def as_task_list(goal: str, tasks: list[object], notes: str) -> str:
    """Write the YAML that `run --tasks` reads, laid out for a person to read and edit."""
    head = [*_comment("Goal", goal), *_comment("Notes", notes)]
    try:
        entries = [
            yaml.dump([_without_empty(task)], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_WIDTH)
            for task in tasks
        ]
    except RecursionError:
        raise ValueError("its answer is nested too deeply") from None
    return "\n".join([*head, "", "\n".join(entries)])


def heading(text: str, title: str) -> str:
    """Read back the goal or the notes from the head of a list that `as_task_list` wrote."""
    found = re.search(rf"^# {title}: (.*(?:\n#   .*)*)", text, re.MULTILINE)
    return found[1].replace("\n#   ", " ") if found else ""


def is_plan(data: bytes) -> bool:
    """True for a file that `as_task_list` wrote, or an empty one."""
    return not data or data.startswith(b"# Goal: ")


def _without_empty(task: object) -> object:
    return {key: value for key, value in task.items() if value not in ([], None)} if isinstance(task, dict) else task


def _comment(title: str, text: str) -> list[str]:
    # YAML refuses a few characters even in a comment.
    plain = "".join(filter(str.isprintable, one_line(text, _MOST_COMMENT_CHARACTERS)))
    return textwrap.wrap(plain, _WIDTH, initial_indent=f"# {title}: ", subsequent_indent="#   ")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        style = "|" if "\n" in text else ">" if len(text) > _WIDTH * 3 // 4 and " " in text else None
        # In any other style, YAML would read these as line breaks.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, '"' if re.search("[\x85\u2028\u2029]", text) else style
        )

    def represent_items(self, items: list[object]) -> yaml.Node:
        on_one_line = all(isinstance(item, str) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)

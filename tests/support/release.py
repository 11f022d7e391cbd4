"""What gitteam says about a repository, as far as that must not change from one release to the next."""

_STORED = ("task_id", "role", "state", "task", "plan", "claims", "grants", "uncertainties", "questions", "verdicts")


def describe(project):
    shown = {row["name"]: project.show(row["name"]) for row in project.json("status")["teammates"]}
    return {
        "teammates": {
            name: {key: fields[key] for key in _STORED}
            | {"decisions": [one["kind"] for one in fields["decisions"] if one["counts"]]}
            for name, fields in shown.items()
        },
        # Refusals are in the log too, but only on the machine that saw them.
        "events": sorted(f"{one['teammate']} {one['event']}" for one in project.json("log")["events"] if one["commit"]),
    }


def without_new_fields(found, expected):
    """Drop the fields that a later release has added to a document. Every value and item of the old one stays."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: without_new_fields(value, expected[key]) for key, value in found.items() if key in expected}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(without_new_fields, found, expected))
    return found

"""What `Team.changes` tells a reviewer about each file."""

from gitteam.api import Team


def test_a_missing_final_newline_is_noted_in_new_files_as_in_changed_ones(make_project):
    project = make_project(files={"src/api/old.py": "a = 1\n"})
    project.start("api").finish({"src/api/old.py": "a = 2", "src/api/new.py": "b = 1", "src/api/whole.py": "c = 1\n"})

    files = Team(project.path).changes("api")["files"]

    noted = {one["path"]: one["lacks_final_newline"] for one in files}
    assert noted == {"src/api/new.py": True, "src/api/old.py": True, "src/api/whole.py": False}

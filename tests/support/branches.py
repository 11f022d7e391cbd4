"""Many finished tasks at once, made with plumbing: spawning each would take most of a test's time."""

from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event
from gitteam.model.task import Completion, Task
from gitteam.work.teammate import record_commit

OPEN_TEAM = "roles: [{name: coder}]\nrequire: []\nshared: [/CHANGELOG.md]\n"


def finish_without_worktrees(project, files_by_name):
    """Each name gets a task in the role `coder`, and a branch whose completion is in the ledger."""
    repo = Repo.open(str(project.path))
    base, tasks = repo.target_tip(), []
    for name, files in files_by_name.items():
        tree = base
        for path, content in files.items():
            tree = objects.with_file(repo, tree, path, objects.write_blob(repo, content.encode()))
        work = objects.write_commit(repo, tree, [base], "Work\n")
        task = Task(f"{name}-000000", name, "coder", f"Task of {name}", f"team/{name}", base, now())
        task.completions.append(Completion(work, "2025-01-01T00:00:00Z"))
        repo.swap_ref(f"refs/heads/{task.branch}", record_commit.draft(repo, task, work, "Complete"), None, "test")
        tasks.append(task)

    def edit(snapshot):
        snapshot.state.tasks |= {task.id: task for task in tasks}
        return Event("spawn", tasks[0], "spawned")

    transact(repo, edit)

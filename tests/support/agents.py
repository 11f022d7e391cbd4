"""Shell scripts that stand in for agents and judges, and ways to watch their processes."""

import json
import time

import psutil

DECLARE = "gitteam declare --intent Work --confidence high --reason Small --step Write --file '**:the task'"
RUNAWAY = "echo draft >draft.txt; (setsid sleep 600 & echo $! >>~/pids); echo $$ >>~/pids; exec sleep 600"
# Does what its task says: the text between << and >> is run as a shell command. Prompts are saved in the home.
AGENT = """\
#!/bin/sh
printf '%s\\n=====\\n' "$1" >>~/"$GITTEAM_TEAMMATE.prompts"
eval "$(printf '%s\\n' "$1" | sed -n 's/^Your task: .*<<\\(.*\\)>>.*/\\1/p')"
"""
JUDGE = '#!/bin/sh\ncat >>~/judge.prompts; printf "\\n=====\\n" >>~/judge.prompts\n. ~/verdict\n'


def write_tasks(home, *tasks):
    rows = [{"id": name, "role": "dev", "task": f"<<{script}>>", **more} for name, script, more in tasks]
    (home / "tasks.yaml").write_text(json.dumps(rows))
    return home / "tasks.yaml"


def states(result):
    return {row["name"]: row["state"] for row in result.json["teammates"]}


def commits(path, content="$$"):
    return f"echo {content} >>{path} && git add {path} && git commit -qm Work"


def prompts(home, name):
    path = home / f"{name}.prompts"
    return path.read_text().split("\n=====\n")[:-1] if path.exists() else []


def until(condition, pause=0.05):
    """Poll for something that another process does. The deadline only ends a test that has already failed."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def pids_in(path, count):
    """Wait until a file lists so many process ids."""
    until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return [int(word) for word in path.read_text().split()]


def alive(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if is_alive(pid)]

"""Time a five-file task whose ledger is shared through a remote with 100 ms added to each round trip.

python tests/benchmarks/slow_remote.py
"""

import argparse
import contextlib
import json
import os
import queue
import socket
import socketserver
import statistics
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path

from repositories import git, import_commits
from timing import Command, gitteam, laboratory, row

PLAN = ("--intent=Work", "--confidence=high", "--reason=Known", "--step=Write", "--file=**:all of it")
MOST_PUSHES = 4


def forward(read, write, finish, seconds):
    """Pass each piece on that much later, without holding up those behind it."""
    on_the_way = queue.SimpleQueue()

    def receive():
        with contextlib.suppress(OSError):
            while data := read(1 << 16):
                on_the_way.put((time.monotonic() + seconds, data))
        on_the_way.put((time.monotonic() + seconds, b""))

    threading.Thread(target=receive, daemon=True).start()
    with contextlib.suppress(OSError):
        while True:
            due, data = on_the_way.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                finish()
                return
            write(data)


@contextlib.contextmanager
def slow_server(folder, round_trip):
    """Serve the folder's repositories by git's own protocol on loopback, and yield the URL."""

    class Connection(socketserver.BaseRequestHandler):
        def handle(self):
            client, (near, far) = self.request, socket.socketpair()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # TCP's handshake.
            time.sleep(round_trip)
            serve = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack", f"--base-path={folder}"]
            with subprocess.Popen([*serve, "--log-destination=none"], stdin=far, stdout=far), near:
                far.close()
                up = (client.recv, near.sendall, lambda: near.shutdown(socket.SHUT_WR), round_trip / 2)
                threading.Thread(target=forward, args=up, daemon=True).start()
                forward(near.recv, client.sendall, lambda: client.shutdown(socket.SHUT_WR), round_trip / 2)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"git://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def project(path, claims, url):
    """With a `url`, its ledger is shared, and the remote notes each push in a file."""
    path.mkdir()
    git(path, "init", "--quiet", "--initial-branch=main")
    import_commits(path, "main", [{".gitteam/team.yaml": f"roles: [{{name: dev}}]\nclaims: {claims}\n"}])
    git(path, "reset", "--quiet", "--hard")
    gitteam(path, "init").output()
    if url:
        git(path, "clone", "--quiet", "--bare", path, f"{path}.git")
        Path(f"{path}.git/hooks/post-receive").write_text(f"#!/bin/sh\necho >>'{path}.pushes'\n")
        Path(f"{path}.git/hooks/post-receive").chmod(0o755)
        git(path, "remote", "add", "origin", f"{url}/{path.name}.git")
        gitteam(path, "sync").output()
    return path


def five_file_task(path, name):
    """Return the seconds of each part, from the spawn to `done`, and the number of pushes."""
    root, pushes = Path(f"{path}.team/{name}"), Path(f"{path}.pushes")
    pushes.write_text("")

    def write(number):
        file = root / f"{name}-{number}.py"
        call = {"session_id": "s", "cwd": str(root), "hook_event_name": "PreToolUse", "tool_name": "Write"}
        payload = json.dumps(call | {"tool_input": {"file_path": str(file), "content": "x\n"}})
        env = os.environ | {"CLAUDE_PROJECT_DIR": str(root)}
        seconds = Command([path / ".git/gitteam/claude-hook", "PreToolUse"], root, payload, env, silent=True).seconds()
        file.write_text("x\n")
        return seconds

    took = {"spawn": gitteam(path, "spawn", "dev", name, "--name", name).seconds()}
    took["declare"] = gitteam(root, "declare", *PLAN).seconds()
    took |= {f"write {number}": write(number) for number in range(1, 6)}
    took["commit"] = Command(["sh", "-c", "git add . && git commit -qm Work"], root).seconds()
    took["step"], took["done"] = gitteam(root, "step", "1").seconds(), gitteam(root, "done").seconds()
    return took | {"all": sum(took.values()), "pushes": pushes.read_text().count("\n")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--milliseconds", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with laboratory() as folder, slow_server(folder, args.milliseconds / 1000) as url:
        variants = {"merge": ("merge", url), "exclusive": ("exclusive", url), "alone": ("merge", None)}
        paths = {name: project(folder / name, *variant) for name, variant in variants.items()}
        samples = defaultdict(list)
        for number in range(args.rounds):
            for name, path in paths.items():
                for part, value in five_file_task(path, f"t{number}").items():
                    samples[name, part].append(value)
    took = {key: statistics.median(values) for key, values in samples.items()}
    for name in ("merge", "exclusive"):
        pushes = max(samples[name, "pushes"])
        row(
            f"A five-file task, `claims: {name}`, {args.milliseconds} ms from the remote",
            f"{MOST_PUSHES} pushes" if name == "merge" else "",
            f"{pushes} pushes, {took[name, 'all']:.1f} s; claiming the fifth file {took[name, 'write 5']:.2f} s",
            pushes <= MOST_PUSHES if name == "merge" else None,
            f"not shared: {took['alone', 'all']:.1f} s and {took['alone', 'write 5']:.2f} s",
        )


if __name__ == "__main__":
    main()

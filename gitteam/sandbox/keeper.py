"""The process that stands outside one sandbox for as long as it lives, and exits as its command did.

It builds the view, starts the engine, and serves the proxy, the loopback bridges and the relay.
"""

import contextlib
import ctypes
import functools
import json
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from gitteam.errors import GitteamError
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.ledger.denied import note_denial
from gitteam.ledger.local import DENIED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import LEDGER_REF, RELAY_VARIABLE
from gitteam.sandbox import client, engine, inside, proxy
from gitteam.sandbox.denials import Denials
from gitteam.sandbox.exchange import Exchange
from gitteam.sandbox.loopback import Bridges, Inside, listening, serve
from gitteam.sandbox.models import model_hosts
from gitteam.sandbox.mounts import Kind
from gitteam.sandbox.orders import PRIVATE, Orders
from gitteam.sandbox.private_git import alternates, keep_setups_hooks, show_git_dir, show_scripts, show_worktree
from gitteam.sandbox.relay import Client, Relay
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.sandbox.view import machine_view
from gitteam.team.model import Sandbox

# As from a shell, so that a gate counts as not run.
NOT_RUNNABLE = 126
_LOOK_EVERY_SECONDS = 0.5
_OUTPUT_READ_BYTES = 2 << 20
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH)
_PROXY_PORTS = range(3128, 3228)
_SYS_PIDFD_OPEN = 434


def main() -> int:
    with open(int(sys.argv[1]), "rb") as file:
        orders = Orders(*json.load(file))
    finished = _staying_behind() if orders.leaves_services else lambda _: None
    try:
        with contextlib.ExitStack() as stack:
            return Keeper(orders, stack).run(finished)
    except (GitteamError, OSError) as error:
        print(f"the sandbox of role {orders.role} failed: {error}", file=sys.stderr)
        return NOT_RUNNABLE


def _staying_behind() -> Callable[[int], object]:
    """Go on in a child, which can outlive the command for its services. Returns how it tells the parent to exit."""
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        os._exit((os.read(reader, 1) or bytes([NOT_RUNNABLE]))[0])
    return lambda code: os.write(writer, bytes([code]))


class Keeper:
    def __init__(self, orders: Orders, stack: contextlib.ExitStack) -> None:
        self._orders = orders
        common = orders.common_dir
        self._repo = repo = Repo(
            Checkout(orders.folder, orders.git_dir) if orders.git_dir else Checkout(common, common)
        )
        # In the git dir, where no guard takes a folder for a checkout and no other sandbox can see it.
        above = f"{orders.git_dir}/{PRIVATE}" if orders.git_dir else repo.local_dir
        os.makedirs(above, exist_ok=True)
        self._fresh = tempfile.mkdtemp(dir=above, prefix="sandbox-")
        stack.callback(UntrustedFolder(above).delete, os.path.basename(self._fresh))
        private = above if orders.git_dir else self._fresh
        self._mounts = machine_view(repo, orders, private)
        self._exchange = self._show_worktree(private) if orders.git_dir else None
        if not orders.git_dir:
            self._show_copy()
        self._denials = Denials(repo, orders, self._mounts)
        self._output_starts = {number: os.fstat(number).st_size for number in (1, 2)}

    def run(self, finished: Callable[[int], object]) -> int:
        orders = self._orders
        hosts = [*orders.network, *(model_hosts(orders.argv[0], orders.env) if orders.is_agent else ())]
        gateway = proxy.Proxy(hosts, os.environ, self._deny_host)
        taken = {port for _, port in listening("self")}
        port = next(port for port in _PROXY_PORTS if port not in taken)
        env = orders.env | proxy.variables(port)
        with self._relay(env), self._engine(env) as (sandbox, pid, report):
            serve(sandbox.listen(("127.0.0.1", port)), functools.partial(gateway.handle, sandbox))
            bridges = Bridges(sandbox, pid, self._published(), {port, *gateway.next_ports})
            bridges.update()
            for number in _FORWARDED:
                signal.signal(number, lambda number, _: sandbox.tell(inside.SIGNAL, number))
            sandbox.tell(inside.START)
            code = self._wait(report, bridges)
            if orders.leaves_services and code == 0:
                bridges.update()
                if self._repo.here.marker():
                    keep_setups_hooks(self._repo.here, self._fresh)
                self._finish(code)
                for number in _FORWARDED[:-1]:
                    signal.signal(number, lambda *_: sys.exit(0))
                finished(code)
                self._exchange = None
                self._wait(report, bridges)
                return code
        self._finish(code)
        finished(code)
        return code

    def _show_worktree(self, private: str) -> Exchange:
        repo, checkout = self._repo, self._repo.here
        marker = checkout.marker()
        task = Snapshot.take(repo).state.tasks.get(marker.task_id) if marker else None
        show_git_dir(self._mounts, checkout, private, self._fresh)
        exchange = Exchange(checkout, private, f"refs/heads/{task.branch}" if task else None)
        exchange.fix_branches(self._mounts, self._fresh, [f"refs/heads/{repo.target}", LEDGER_REF])
        # This also takes over what a sandbox that was killed has left.
        _report_failure(exchange)
        show_worktree(self._mounts, checkout, private)
        return exchange

    def _show_copy(self) -> None:
        folder, common = self._orders.folder, self._orders.common_dir
        self._mounts.put(folder, Kind.WRITE)
        self._mounts.put(f"{folder}/.git", Kind.READ)
        self._mounts.put(common, Kind.EMPTY)
        for path in (f"{common}/objects", *alternates(common)):
            self._mounts.show(path)
        show_scripts(self._mounts, common)

    @contextlib.contextmanager
    def _relay(self, env: dict[str, str]) -> Iterator[None]:
        orders = self._orders
        if not orders.is_agent:
            yield
            return
        os.mkdir(mailbox := f"{self._fresh}/relay")
        self._mounts.put(client.MAILBOX, Kind.WRITE, mailbox)
        self._mounts.show(orders.task_folder)
        env[RELAY_VARIABLE] = client.MAILBOX
        folder = orders.folder if orders.git_dir else orders.common_dir
        with Relay(mailbox, Client(orders.common_dir, folder, orders.identity), self._exchange):
            yield

    @contextlib.contextmanager
    def _engine(self, env: dict[str, str]) -> Iterator[tuple[Inside, int, IO[bytes]]]:
        """Start the sandbox, and yield it, a process in it, and the pipe on which its command's exit code comes."""
        orders, (ours, theirs) = self._orders, socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        (report, reporting), (info, informing) = os.pipe(), os.pipe()
        with tempfile.TemporaryFile(dir=self._fresh) as file, theirs:
            file.write(json.dumps([orders.argv, env, orders.leaves_services]).encode())
            file.seek(0)
            passed = [theirs.fileno(), reporting, file.fileno()]
            first = [sys.executable, "-I", "-S", inside.__file__, *map(str, passed)]
            argv = [engine.program() or "bwrap", *engine.OPTIONS, *self._mounts.arguments(), "--chdir", orders.folder]
            argv += ["--info-fd", str(informing), "--", *first]
            # What the first programs have in their environment can be read inside.
            process = subprocess.Popen(argv, env={}, pass_fds=[*passed, informing], start_new_session=True)
        os.close(reporting)
        os.close(informing)
        init = None
        try:
            with open(info, "rb") as about, open(report, "rb", buffering=0) as code:
                if not (sandbox := Inside(ours)).is_ready():
                    raise OSError("bubblewrap could not make it")
                pid = int(json.load(about)["child-pid"])
                init = _pidfd_open(pid)
                yield sandbox, pid, code
        finally:
            process.kill()
            process.wait()
            if init is not None:
                # Its init ends last, so after this nothing inside runs any more.
                select.select([init], [], [], 10)

    def _wait(self, report: IO[bytes], bridges: Bridges) -> int:
        stamp = self._exchange and self._exchange.stamp()
        while not select.select([report], [], [], _LOOK_EVERY_SECONDS)[0]:
            bridges.update()
            if self._exchange and self._orders.is_agent and (latest := self._exchange.stamp()) != stamp:
                stamp = latest
                # The next `done` reports a failure.
                with contextlib.suppress(GitteamError, OSError):
                    self._exchange.exchange()
        return (report.read(1) or bytes([NOT_RUNNABLE]))[0]

    def _published(self) -> range:
        """Return the ports that can be reached from outside: all for setup, whose services other sandboxes use."""
        env = self._orders.env
        if self._orders.leaves_services:
            return range(1 << 16)
        return range(int(env.get("GITTEAM_PORT", 1)), int(env.get("GITTEAM_PORT_LAST", 0)) + 1)

    def _deny_host(self, host: str) -> str:
        self._denials.note("network", host[:200])
        self._save_denials()
        return self._denials.sentence()

    def _finish(self, code: int) -> None:
        if self._exchange and self._repo.here.marker():
            _report_failure(self._exchange)
        if code or self._orders.is_agent:
            for number, start in self._output_starts.items():
                self._denials.read_output(_output(number, start))
            self._save_denials()
        if code and (sentence := self._denials.sentence()):
            print(f"\n{sentence}", file=sys.stderr, flush=True)

    def _save_denials(self) -> None:
        if self._orders.task_folder and (sentence := self._denials.sentence()):
            orders, files = self._orders, TaskFiles(self._repo, os.path.basename(self._orders.task_folder))
            note_denial(files, DENIED, Sandbox(*map(tuple, (orders.network, orders.read, orders.write))), sentence)


def _pidfd_open(pid: int) -> int:
    """Do what `os.pidfd_open` does. A Python built against old kernel headers, such as conda's, lacks that."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_PIDFD_OPEN, pid, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _report_failure(exchange: Exchange) -> None:
    """Exchange, and only print a failure: the work stays in the private git dir, where the agent can repair it."""
    try:
        exchange.exchange()
    except GitteamError as error:
        print(error, file=sys.stderr, flush=True)


def _output(number: int, start: int) -> str:
    """Read the end of what the command has printed, if that went to a file."""
    if not stat.S_ISREG((status := os.fstat(number)).st_mode):
        return ""
    with contextlib.suppress(OSError), open(f"/proc/self/fd/{number}", "rb") as file:
        file.seek(max(start, status.st_size - _OUTPUT_READ_BYTES))
        return file.read(_OUTPUT_READ_BYTES).decode(errors="replace")
    return ""


if __name__ == "__main__":
    sys.exit(main())

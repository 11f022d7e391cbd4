"""Runs a test in a network namespace of its own, so that the programs which it starts can reach only its servers.

A test that uses the `loopback_only` fixture is run again by a second pytest, inside the namespace.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

_INSIDE = "GITTEAM_TEST_LOOPBACK_ONLY"
_NAMESPACE = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent")


@pytest.fixture
def loopback_only():
    assert os.environ.get(_INSIDE), "this test must run in its own network namespace"
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "this test's network namespace has more than loopback"


def pytest_itemcollected(item):
    if "loopback_only" in getattr(item, "fixturenames", ()) and not os.environ.get(_INSIDE):
        item.setup, item.runtest = lambda: None, functools.partial(_run_inside, item)


def _run_inside(item):
    if not shutil.which("bwrap") or subprocess.run([*_NAMESPACE, "true"], capture_output=True).returncode:
        pytest.skip("it needs bwrap, and the right to make a network namespace")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST")} | {_INSIDE: "1"}
    # Codex's sandbox hides /dev/shm, and lets a command write all of /tmp.
    env["PYTEST_DEBUG_TEMPROOT"] = "/var/tmp"
    argv = [sys.executable, "-m", "pytest", "-n0", "-q", "-rsP", "-m", "", "-p", "no:cacheprovider", item.nodeid]
    done = subprocess.run([*_NAMESPACE, *argv], cwd=item.config.rootpath, env=env, capture_output=True, text=True)
    print(done.stdout)
    if done.returncode:
        pytest.fail(f"it failed in its namespace; see its output\n{done.stderr}", pytrace=False)
    if skipped := re.search(r"(?m)^SKIPPED \[1\] \S+ (.*)", done.stdout):
        pytest.skip(skipped[1])

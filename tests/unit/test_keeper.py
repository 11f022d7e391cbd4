"""The keeper waits for a sandbox's end on any build of Python."""

import os
import select
import subprocess
import sys

import pytest

from gitteam.sandbox import keeper


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox works only on Linux")
def test_it_sees_a_process_end_without_pythons_pidfd_open(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process, open(keeper._pidfd_open(process.pid)) as end:
        assert not select.select([end], [], [], 0)[0]
        process.stdin.close()
        assert select.select([end], [], [], 10)[0]

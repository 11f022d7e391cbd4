"""What a sandbox's settings mean, and how the outside handles a folder that the inside can change."""

import os
import subprocess

import pytest

from gitteam.errors import BadInput
from gitteam.git.confined import _from_trusted_folder
from gitteam.sandbox.models import model_hosts
from gitteam.sandbox.proxy import is_listed
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.team.parse import parse_team


@pytest.mark.parametrize(
    ("host", "port", "expected"),
    [
        ("example.com", 443, True),
        ("example.com.", 80, True),
        ("www.example.com", 443, False),
        ("example.com.invalid", 443, False),
        ("a.b.example.org", 443, True),
        ("example.org", 443, False),
        ("other.invalid\0.example.org", 443, False),
        ("db.example.net", 8443, True),
        ("db.example.net", 443, False),
    ],
)
def test_a_host_is_listed_by_its_name_and_port(host, port, expected):
    assert is_listed(host, port, ["example.com", "*.example.org", "db.example.net:8443"]) == expected


@pytest.mark.parametrize(
    ("program", "env", "expected"),
    [
        ("/bin/claude", {"OPENAI_API_KEY": "k"}, ["api.anthropic.com"]),
        ("/bin/claude", {"ANTHROPIC_BASE_URL": "https://me:pw@gateway.invalid:8443/v1"}, ["gateway.invalid:8443"]),
        ("./agent", {"ANTHROPIC_API_KEY": "k"}, ["api.anthropic.com"]),
        ("./agent", {}, []),
    ],
)
def test_an_agent_reaches_only_its_own_models_host(program, env, expected):
    assert model_hosts(program, env) == expected


@pytest.mark.parametrize(
    "value",
    [
        "{network: ['*']}",
        "{network: ['https://a.invalid']}",
        "{read: ['~/*']}",
        "{hosts: []}",
        "maybe",
        "[a]",
        "",
        "{network: true}",
    ],
)
def test_a_setting_that_is_unclear_is_an_error_and_not_a_role_without_a_sandbox(value):
    with pytest.raises(BadInput):
        parse_team(f"version: 2\nroles: [{{name: a, sandbox: {value}}}]\n".encode(), "team.yaml")


def test_no_link_leads_out_of_an_untrusted_folder(tmp_path, home):
    (home / "file").write_text("mine")
    (root := tmp_path / "inside").mkdir()
    for name, target in (("folder", home), ("other", home), ("file", home / "file")):
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    folder = UntrustedFolder(str(root))

    assert [folder.read(path) for path in ("folder/file", "file", "pipe", "../home/file")] == [None] * 4
    folder.write("folder/file", b"theirs")
    folder.write("file", b"theirs")
    folder.clear()

    assert ((home / "file").read_text(), os.listdir(root)) == ("mine", [])


def test_a_merge_driver_starts_in_the_trusted_folder_and_still_finds_its_files(tmp_path, home):
    (worktree := tmp_path / "a worktree").mkdir()
    (worktree / "ours").write_text("content\n")
    (worktree / "driver").write_text("echo planted\n")
    (home / "driver").write_text('cat "$1"\n')
    script = _from_trusted_folder('sh driver "%A"').replace("%A", "ours")

    env = os.environ | {"GITTEAM_TRUSTED_FOLDER": str(home)}
    assert subprocess.check_output(["sh", "-c", script], cwd=worktree, env=env) == b"content\n"

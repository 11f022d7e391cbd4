"""The long-lived git process that serves reads of objects and refs."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gitteam import deadline
from gitteam.errors import CouldNotCheck
from gitteam.git import objects
from gitteam.git.lock import locked_for_git
from gitteam.git.merges import changed_paths
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed

from support.faults import with_failing_call
from support.project import Place

FILES = {"a.b": "1", "a/run": "#!/bin/sh\n", "a/deep/x y\n\udcff": "2", "a0": "", "big": "line\n" * 50_000}


def repository(path, *options):
    path.mkdir()
    place = Place(path)
    if place.run("git", "init", "--template=", *options).code:
        pytest.skip(f"this git lacks {options}")
    place.write(FILES)
    os.symlink("a0", path / "link")
    place.git("add", ".")
    commit(place)
    return place


def commit(place):
    place.git("commit", "--allow-empty", "-m", "One more")
    return place.git("rev-parse", "HEAD")


def readers(place):
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if str(place.path) in child.cmdline()]


@pytest.fixture
def place(tmp_path):
    return repository(tmp_path.resolve() / "repo")


@pytest.mark.parametrize("option", ["--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"])
def test_one_process_sees_what_others_change(tmp_path, option):
    place = repository(tmp_path.resolve() / "repo", option)
    repo = Repo.open(place.path)
    assert repo.branch_tip("side") is None
    before = readers(place)
    for tidy in (["pack-refs", "--all"], ["gc", "--prune=now"], ["status"]):
        tip = commit(place)
        place.git("branch", "-f", "side")
        place.git(*tidy)
        assert (repo.branch_tip("side"), objects.read_file(repo, tip, "big")) == (tip, FILES["big"].encode())
    place.git("update-ref", "-d", "refs/heads/side")
    assert (repo.branch_tip("side"), readers(place)) == (None, before)


@pytest.mark.parametrize("option", ["--object-format=sha1", "--ref-format=reftable"])
def test_each_checkout_resolves_names_as_rev_parse_does_there(tmp_path, option):
    main = repository(tmp_path.resolve() / "repo", option)
    main.git("tag", "-a", "-m", "A tag", "both")
    main.git("worktree", "add", "-b", "side", "../linked")
    linked = Place(main.path.with_name("linked"))
    repos = {place.path: Repo.open(place.path) for place in (main, linked)}
    for _ in range(2):
        linked.git("commit", "--allow-empty", "-m", "Only here")
        linked.git("branch", "-f", "both")
        short = linked.git("rev-parse", "--short", "HEAD")
        for place in (main, linked):
            for name in ("HEAD", "@", "HEAD~1", "side", "both", "heads/both", short, "missing"):
                expected = place.run("git", "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").stdout.strip()
                assert repos[place.path].commit(name) == (expected or None), name


def test_trees_are_listed_as_ls_tree_lists_them(place):
    place.git("update-index", "--add", "--cacheinfo", f"160000,{commit(place)},module")
    repo, tip = Repo.open(place.path), commit(place)
    for paths in ([], ["a/"], ["a0", "a", "a.b"], ["a/deep/", "./a/run"], ["a0/x", "none", "module/x", "a*"], ["."]):
        rows = place.git("--literal-pathspecs", "ls-tree", "-z", tip, "--", *paths).split("\0")[:-1]
        for treeish in (tip, "trunk"):
            assert [f"{entry}\t{name}" for name, entry in objects.list_tree(repo, treeish, *paths).items()] == rows


@pytest.mark.parametrize("option", ["--object-format=sha1", "--object-format=sha256"])
def test_trees_are_compared_as_diff_tree_compares_them(tmp_path, option):
    place = repository(tmp_path.resolve() / "repo", option)
    old, repo = place.git("rev-parse", "HEAD"), Repo.open(place.path)
    place.git("rm", "-rq", "a/deep", "a.b", "link")
    place.write({"a/deep": "a file now", "a.b/c/d": "a folder now", "link": "a0", "a\udcff": "", "a\uff21": ""})
    (place.path / "a/run").chmod(0o644)
    place.git("add", ".")
    place.git("update-index", "--add", "--cacheinfo", f"160000,{old},a/module")
    new = commit(place)

    for pair in [(old, new), (new, old), (new, new), (f"{new}^", objects.write_tree(repo, {}))]:
        assert changed_paths(repo, *pair) == repo.git("diff-tree", "-r", "-z", "--name-only", *pair).fields
    assert len(changed_paths(repo, old, new)) == 9
    assert repo.changed_submodules == {"a/module"}


def test_a_second_folder_of_the_same_name_hides_no_change(place):
    repo = Repo.open(place.path)
    blob = objects.file_entry(objects.write_blob(repo, b""))
    kept, added = (objects.write_tree(repo, {name: blob}) for name in ("kept", "added"))
    old, *doubled = (
        repo.git("mktree", stdin="".join(f"040000 tree {tree}\ta\n" for tree in trees).encode()).text
        for trees in ([kept], [kept, added], [added, kept])
    )

    assert [changed_paths(repo, old, new) for new in doubled] == [["a/added"], ["a/added"]]


def test_a_partial_clone_fetches_a_blob_and_fails_without_its_remote(place):
    place.git("config", "uploadpack.allowFilter", "true")
    place.git("clone", "--no-checkout", "--filter=blob:none", f"file://{place.path}", "../partial")
    repo = Repo.open(place.path.with_name("partial"))
    assert objects.read_file(repo, "refs/heads/trunk", "a.b") == b"1"
    shutil.rmtree(place.path)
    with pytest.raises(GitFailed):
        objects.read_file(repo, "refs/heads/trunk", "big")


def test_threads_get_their_own_answers(place):
    repo, tip = Repo.open(place.path), commit(place)
    names = list(FILES) * 20
    with ThreadPoolExecutor(6) as pool:
        read = list(pool.map(lambda name: objects.read_file(repo, tip, name), names))
    assert (read, len(readers(place))) == ([FILES[name].encode() for name in names], 1)


def test_more_requests_than_a_pipe_holds_are_answered(place):
    blob = place.git("rev-parse", "HEAD:a.b")
    assert objects.read_blobs(Repo.open(place.path), [blob] * 3000) == [b"1"] * 3000


def test_a_reader_killed_while_idle_is_replaced(place):
    repo, tip = Repo.open(place.path), commit(place)
    repo.branch_tip("trunk")
    readers(place)[0].kill()
    assert repo.branch_tip("trunk") == tip


@pytest.mark.parametrize("damage", [".git/objects", "."])
def test_a_destroyed_repository_is_a_failure_not_a_missing_branch(place, damage):
    repo = Repo.open(place.path)
    repo.branch_tip("trunk")
    shutil.rmtree(place.path / damage)
    with pytest.raises(GitFailed):
        repo.branch_tip("trunk")


def test_an_injected_fault_reaches_a_read(place):
    repo = Repo.open(place.path)

    def read():
        with pytest.raises(GitFailed):
            repo.branch_tip("trunk")

    _, call = with_failing_call(1, read)
    assert call == "cat-file --batch-command info refs/heads/trunk^{commit}"


def test_a_stalled_reader_ends_at_the_deadline(place):
    repo, tip = Repo.open(place.path), commit(place)
    repo.branch_tip("trunk")
    (stalled,) = readers(place)
    stalled.send_signal(signal.SIGSTOP)
    deadline.answer_within(0.1)
    try:
        with pytest.raises(CouldNotCheck) as raised:
            repo.branch_tip("none")
    finally:
        deadline.answer_within(None)
    assert (raised.value.findings[0].rule, stalled.is_running()) == ("out-of-time", False)
    assert repo.branch_tip("trunk") == tip


def test_it_keeps_no_lock_and_ends_with_its_repo(place):
    repo = Repo.open(place.path)
    with locked_for_git(f"{place.path}/lock"):
        repo.branch_tip("trunk")
    (first,) = readers(place)
    assert f"{place.path}/lock" not in [file.path for file in first.open_files()]
    repo.close()
    objects.list_tree(repo, "refs/heads/trunk")
    (second,) = readers(place)
    del repo
    assert (first.is_running(), second.is_running()) == (False, False)


@pytest.mark.parametrize("option", ["--object-format=sha1", "--object-format=sha256"])
@pytest.mark.parametrize("shared", ["", "group"])
def test_written_objects_are_those_that_git_would_write(tmp_path, option, shared):
    place = repository(tmp_path.resolve() / "repo", option)
    if shared:
        place.git("config", "core.sharedRepository", shared)
    repo = Repo.open(place.path)
    entries = dict(reversed(objects.list_tree(repo, place.head()).items()))
    assert objects.write_tree(repo, entries) == place.head("HEAD^{tree}")

    blob = objects.write_blob(repo, b"new\0")
    tree = objects.with_file(repo, place.head(), "a/deep/new", blob)

    assert place.git("show", f"{tree}:a/deep/new") == "new\0"
    assert place.run("git", "fsck", "--strict", "--no-dangling").passes().stderr == ""
    assert "garbage: 0" in place.git("count-objects", "-v")
    assert bool(os.stat(f"{repo.common_dir}/objects/{blob[:2]}").st_mode & 0o020) == bool(shared)


def test_a_ref_is_seen_to_move_whether_it_is_packed_or_not(place):
    repo, ref, first = Repo.open(place.path), "refs/heads/trunk", place.head()
    assert repo.refs_are_at({ref: first, "refs/heads/none": None})
    place.git("pack-refs", "--all")
    assert repo.refs_are_at({ref: first})
    second = commit(place)
    assert not repo.refs_are_at({ref: first})
    place.git("pack-refs", "--all")
    assert [repo.refs_are_at({ref: oid}) for oid in (first, second, None)] == [False, True, False]

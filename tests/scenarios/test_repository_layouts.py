"""Repositories unlike the plain one, under the first git on PATH and the one that GITTEAM_TEST_NEWER_GIT names."""

import os

import pytest

from support.branches import OPEN_TEAM, finish_without_worktrees
from support.modes import NEWER_GIT, slow
from support.person import ssh_key
from support.project import FILES, TEAM, Place, Project
from support.remote import Forge

GATED = TEAM + "gates: [{name: tests, run: test -f src/api/new.py -a -f src/web/a.ts}]\n"
START = FILES | {".gitteam/team.yaml": GATED}
LOCAL_SUBMODULES = "[protocol.file]\nallow = always\n"


def put_newer_git_first(home, monkeypatch):
    if not NEWER_GIT:
        pytest.skip("GITTEAM_TEST_NEWER_GIT names no second git")
    (home / "newer").mkdir(exist_ok=True)
    if not (home / "newer/git").exists():
        (home / "newer/git").symlink_to(NEWER_GIT)
    monkeypatch.setenv("PATH", f"{home}/newer:{os.environ['PATH']}")


@pytest.fixture(autouse=True, params=["git", slow("newer-git")])
def needs_git(request, home, monkeypatch):
    """Runs the test under each git. Call it with the version that the test needs."""
    if request.param == "newer-git":
        put_newer_git_first(home, monkeypatch)

    def version():
        return tuple(map(int, Place(home).git("version").split()[2].split(".")[:2]))

    def needs(*oldest):
        if version() < oldest:
            put_newer_git_first(home, monkeypatch)
        if version() < oldest:
            pytest.skip(f"it needs git {'.'.join(map(str, oldest))}")

    return needs


def configure(home, text):
    with open(home / ".gitconfig", "a") as file:
        file.write(text)


def goes_all_the_way(project, checkout=None, work=None):
    """Each guard refuses, honest work lands as a merge, and removal leaves nothing. `checkout` has the target."""
    checkout = checkout or project
    before = checkout.git("status", "--porcelain")
    api = project.start("api", task="The task")
    assert "[foreign-path]" in project.write_denial(api, "src/web/a.ts")
    api.write({"CODEOWNERS": ""})
    api.git("add", "CODEOWNERS")
    assert "[protected-path]" in api.run("git", "commit", "-m", "Mine").stderr
    api.git("rm", "--force", "CODEOWNERS")
    api.commit({"src/api/new.py": "new\n"} | (work or {}))
    assert f"Gitteam-Task: {api.task_id}" in project.trailers(api.branch)
    assert "[not-done]" in checkout.run("git", "merge", api.branch).stderr
    head = api.finish().head()

    project.gitteam("land", "api").passes()

    assert (project.head("trunk^2"), checkout.git("status", "--porcelain")) == (head, before)
    assert checkout.read("src/api/new.py") == "new\n"
    assert project.json("remove", "--landed")["removed"] == [{"name": "api", "saved": []}]
    assert not api.path.exists()
    return api


def bare_with_a_worktree(tmp_path, folder, files=START):
    source = Project.plain(tmp_path.resolve() / "source", files)
    bare, main = Project(source.path.parent / folder), Project(source.path.parent / "shop/main")
    source.git("clone", "--quiet", "--bare", source.path, bare.path)
    bare.git("worktree", "add", "--quiet", main.path, "trunk")
    return bare, main


@pytest.mark.slow
def test_reftable_with_sha256_and_relative_worktrees(make_project, needs_git, home):
    needs_git(2, 48)
    configure(home, "[worktree]\nuseRelativePaths = true\n")
    project = make_project(GATED, init_options=["--ref-format=reftable", "--object-format=sha256"])
    forge = Forge(project.path.with_name("forge.git"))
    project.git("clone", "--quiet", "--bare", ".", forge.path)
    project.git("remote", "add", "origin", forge.path)
    project.gitteam("sync").passes()

    goes_all_the_way(project)

    assert forge.head("gitteam/ledger") == project.head("gitteam/ledger")
    project.gitteam("doctor").passes()


def test_sha256_in_an_odd_path_from_a_subdirectory(make_project):
    project = make_project(GATED, name="mes données [1] $x/l'été", init_options=["--object-format=sha256"])

    api = goes_all_the_way(Project(project.path / "src/web"), project)

    assert api.path == project.path.with_name("l'été.team") / "api"


def test_a_bare_repository_with_worktrees(tmp_path):
    bare, main = bare_with_a_worktree(tmp_path, "shop.git")
    main.gitteam("init").passes()

    goes_all_the_way(bare, main)

    main.gitteam("uninstall").passes()
    assert (main.git("status", "--porcelain", "--ignored"), main.read("README.md")) == ("", "A project.\n")


def test_a_folder_that_points_at_a_bare_repository_is_no_checkout(tmp_path):
    _, main = bare_with_a_worktree(tmp_path, "shop/.bare", FILES)
    top = Project(main.path.parent)
    top.write({".git": "gitdir: ./.bare\n"})

    assert top.refusal("init", code=2) == ["bad-usage"]

    main.commit({".gitteam/team.yaml": TEAM + "worktree: {copy: [local.log]}\n"})
    main.write({"local.log": "copied\n"})
    top.gitteam("init").passes()
    assert top.spawn("api").read("local.log") == "copied\n"


def test_a_git_dir_kept_elsewhere(make_project, tmp_path):
    project = make_project(GATED, init_options=[f"--separate-git-dir={tmp_path}/elsewhere"])
    api = project.start("api").finish({"src/api/new.py": "new\n"})

    assert api.refusal("land", "api") == ["target-busy"]
    project.gitteam("land", "api").passes()

    assert (project.git("status", "--porcelain"), project.read("src/api/new.py")) == ("", "new\n")


def test_the_repository_is_a_submodule(tmp_path, home):
    configure(home, LOCAL_SUBMODULES)
    outer = Project.plain(tmp_path.resolve() / "outer", {"a": ""})
    outer.git("submodule", "--quiet", "add", Project.plain(tmp_path / "source", START).path, "libs/shop")
    outer.git("commit", "-m", "Add the shop")
    project = Project(outer.path / "libs/shop")
    project.gitteam("init").passes()

    goes_all_the_way(project)

    assert outer.git("status", "--porcelain") == " M libs/shop"


def test_a_submodules_pointer_lands_and_the_gates_see_its_files(make_project, tmp_path, home):
    configure(home, LOCAL_SUBMODULES + "[submodule]\nrecurse = true\n")
    library = Project.plain(tmp_path / "library", {"version": "1\n"})
    gate = "gates: [{name: tests, run: cmp lib/version src/api/needs && mkdir lib/built && date >lib/version}]\n"
    project = make_project(TEAM + gate + "worktree: {setup: git submodule update --init}")
    project.git("submodule", "--quiet", "add", library.path, "lib")
    project.git("commit", "-m", "Add a library")

    # The second finds the person's submodule a commit behind, as any merge leaves it.
    for version in ("2\n", "3\n"):
        commit = library.commit({"version": version})
        api = project.start("api", "--name", "api", task=version)
        api.git("submodule", "update", "--remote")
        api.git("add", "lib")
        api.finish({"src/api/needs": version})
        project.gitteam("land", "api").passes()
        assert (project.head("trunk:lib"), project.read("lib/version")) == (commit, "1\n")

    project.gitteam("remove", "api").passes()


def test_a_file_never_replaces_a_submodule_that_is_checked_out(make_project, tmp_path, home):
    configure(home, LOCAL_SUBMODULES)
    project = make_project(OPEN_TEAM)
    project.git("submodule", "--quiet", "add", Project.plain(tmp_path / "library", {"a": ""}).path, "lib")
    project.git("commit", "-m", "Add a library")
    project.write({"lib/notes": "mine\n"})
    finish_without_worktrees(project, {"a": {"lib": "a file now\n"}})

    assert project.refusal("land", "a") == ["target-dirty"]

    assert project.read("lib/notes") == "mine\n"


@pytest.mark.slow
def test_large_files_are_real_in_each_checkout_and_pointers_in_git(make_project):
    if Place(".").run("git", "lfs", "version").code:
        pytest.skip("git-lfs is not installed")
    project = make_project(GATED.replace("run: ", "run: grep -qx weights src/api/new.bin && "))
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    assert project.spawn("web").read("old.bin") == "old\n"

    goes_all_the_way(project, work={"src/api/new.bin": "weights\n"})

    assert project.read("src/api/new.bin") == "weights\n"
    assert project.git("show", "trunk:src/api/new.bin").startswith("version https://git-lfs")


@pytest.mark.parametrize("shape", ["plain", "bare", "on-an-older-branch"])
def test_a_merge_driver_settles_what_would_conflict(tmp_path, home, shape, needs_git):
    if shape == "on-an-older-branch":
        needs_git(2, 43)
    configure(home, '[merge "sorted"]\ndriver = sh tools/merge %A %B\n')
    files = FILES | {".gitteam/team.yaml": TEAM, "CHANGELOG.md": "a\n", "tools/merge": 'sort -u -o "$1" "$@"\n'}
    if shape == "bare":
        _, project = bare_with_a_worktree(tmp_path, "shop.git", files)
    else:
        project = Project.plain(tmp_path.resolve() / "repo", files)
    project.commit({".gitattributes": "CHANGELOG.md merge=sorted\n"})
    project.gitteam("init").passes()
    project.start("api").finish({"CHANGELOG.md": "a\nc\n"})
    project.commit({"CHANGELOG.md": "a\nb\n"})
    if shape == "on-an-older-branch":
        project.git("switch", "--detach", "trunk~2")

    project.gitteam("land", "api").passes()

    assert project.git("show", "trunk:CHANGELOG.md") == "a\nb\nc"


def test_every_commit_that_reaches_the_target_is_signed_whatever_else_is_configured(make_project, home):
    key, signer = ssh_key(home, "test@example.com")
    (home / "signers").write_text(f"{signer}\n")
    signing = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": home / "signers"}
    habits = {"color.ui": "always", "status.showUntrackedFiles": "no", "core.abbrev": "4", "merge.ff": "only"}
    switched_on = ("commit.gpgSign", "log.showSignature", "core.splitIndex", "diff.noprefix", "core.untrackedCache")
    for name, value in (signing | habits | dict.fromkeys(switched_on, "true")).items():
        Place(home).git("config", "--global", name, value)
    project = make_project(GATED)

    goes_all_the_way(project)

    assert set(project.git("log", "--no-show-signature", "--format=%G?", "trunk").split()) == {"G"}


def test_a_sparse_partial_clone_checks_out_and_downloads_no_more_on_spawn(tmp_path):
    source = Project.plain(tmp_path.resolve() / "source", START)
    source.git("config", "uploadpack.allowFilter", "true")
    project = source.clone("clone", "--filter=blob:none", "--sparse")
    project.git("sparse-checkout", "set", "--sparse-index", "src/api")
    project.gitteam("init").passes()

    other = project.start("api", "--name", "other")

    assert sorted(os.listdir(other.path / "src")) == ["api"]
    assert f"?{source.head('HEAD:src/web/a.ts')}" in project.git("rev-list", "--objects", "--missing=print", "trunk")
    assert "git sparse-checkout add .gitteam" in project.gitteam("validate").stderr
    goes_all_the_way(project)
    assert os.listdir(project.path / "src") == ["api"]
    other.gitteam("update").passes()
    other.finish({"src/api/other.py": ""})
    assert (os.listdir(other.path / "src"), other.git("status", "--porcelain")) == (["api"], "")


def test_where_case_is_ignored_another_spelling_is_the_same_path(project):
    project.git("config", "core.ignoreCase", "true")
    api, web = project.start("api", claims=["Notes.txt"]), project.start("web")

    assert project.json("owner", "SRC/WEB/a.ts")["paths"][0]["owner"] == "web"
    assert "[foreign-path]" in project.write_denial(api, "SRC/WEB/a.ts")
    assert "[claimed-path]" in web.try_commit({"NOTES.TXT": ""}).stderr
    tree = api.git("mktree", stdin=f"{api.git('ls-tree', 'HEAD')}\n040000 tree {api.head('HEAD:src')}\tSRC\n")
    api.git("update-ref", "HEAD", api.git("commit-tree", tree, "-p", "HEAD", "-m", "A second spelling"))
    assert "foreign-path" in project.refusal("land", "api")

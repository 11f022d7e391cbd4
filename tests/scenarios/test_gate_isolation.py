"""A gate tests its own checkout: nothing that it inherits leads to another checkout's code or output."""

import os

import pytest

from gitteam.git.layout import find_checkout
from gitteam.git.repo import Repo
from gitteam.workspace.own_code import kept_to_checkout

from support.project import TEAM

IGNORES = {".gitignore": "*.log\nnode_modules/\n"}


def done_with(teammate, files, **options):
    teammate.commit(files)
    teammate.gitteam("step", "1").passes()
    return teammate.gitteam("done", **options)


def test_a_search_path_into_the_main_checkout_is_redirected_with_a_notice(make_project):
    project = make_project(TEAM + "gates: [selftest]\n", {"src/api/bin/selftest": "#!/bin/sh\nexit 0\n"})
    env = {"PATH": f"{project.path}/src/api/bin:{os.environ['PATH']}"}

    result = done_with(project.start("api"), {"src/api/bin/selftest": None}, env=env)

    assert result.code == 3
    assert "redirected to the gates' own checkout: PATH\n" in result.stderr


def test_paths_into_other_checkouts_are_redirected_however_they_are_spelt(make_project, tmp_path):
    project = make_project(name="my shop")
    here, other = project.spawn("api").path, project.spawn("web").path
    (tmp_path / "alias").symlink_to(project.path)
    project.write({".venv/pyvenv.cfg": ""})
    spellings = ["{}", "{}/", "/usr/lib:{}/lib:/lib", "-O2 -I{}/include", "--require={}/a.js", "file://{}/a", '["{}"]']
    kept = [f"{project.path}-old/src", f"{project.path}/.git/config", f"{project.path}/.venv/bin", "https://a/b", "src"]

    def redirected(value):
        repo = Repo.open(str(project.path))
        return kept_to_checkout(repo, find_checkout(str(here)), {"VALUE": value})

    for spelling in spellings:
        for root in (project.path, other, tmp_path / "alias"):
            assert redirected(spelling.format(root)) == ({"VALUE": spelling.format(here)}, ["VALUE"])
    for value in kept:
        assert redirected(value) == ({"VALUE": value}, [])


def test_a_shared_build_folder_cannot_hand_a_gate_another_checkouts_output(make_project, tmp_path):
    build = "mkdir -p $BUILD_DIR && cp -n src/api/app.py $BUILD_DIR; grep 'PORT = 1' $BUILD_DIR/app.py"
    project = make_project(TEAM + "gates: [sh build.sh]\n", {"build.sh": build})
    env = {"BUILD_DIR": str(tmp_path / "builds")}
    project.run("sh", "build.sh", env=env).passes()
    project.gitteam("doctor", "--gates", env=env).passes()

    result = done_with(project.start("api"), {"src/api/app.py": "PORT = 2\n"}, env=env)

    assert (result.code, "[gate-failed]" in result.stderr) == (1, True)
    assert (tmp_path / "builds/app.py").read_text() == "PORT = 1\n"


@pytest.mark.parametrize("file", ["home/.cargo/config.toml", ".cargo/config"])
def test_a_build_folder_in_cargos_configuration_is_overridden(make_project, tmp_path, file):
    project = make_project(TEAM + "gates: ['test $CARGO_BUILD_TARGET_DIR = $PWD/target']\n")
    project.write({tmp_path / file: '\ufeff[build]\r\ntarget-dir = "all-builds"\r\n'})

    assert "CARGO_BUILD_TARGET_DIR" in project.gitteam("doctor", "--gates").passes().stderr


def test_a_package_that_one_branchs_gate_installed_cannot_make_another_pass(make_project):
    gate = "if test -e src/api/install; then touch node_modules/extra; fi; test -e node_modules/extra"
    project = make_project(f"{TEAM}worktree: {{setup: mkdir -p node_modules}}\ngates: ['{gate}']\n", IGNORES)
    project.start("api").finish({"src/api/install": ""})

    assert done_with(project.start("web"), {"src/web/b.ts": ""}).code == 1


def test_a_dependency_beside_the_repository_is_found_from_every_worktree(make_project, tmp_path):
    manifest = {"src/web/package.json": '{"dependencies": {"ui": "file:../../../ui", "shop": "file:../../../repo"}}'}
    project = make_project(TEAM + "gates: ['cat ../ui/index.js ../tools/lint && ! test -e ../repo']\n", manifest)
    project.write({"../ui/index.js": "ui\n", "../tools/lint": "", "../unrelated/notes": ""})

    web = project.start("web").finish({"src/web/b.ts": ""})

    assert web.read("../ui/index.js") == "ui\n"
    assert sorted(path.name for path in web.path.parent.iterdir() if path.is_symlink()) == ["tools", "ui"]
    project.gitteam("land", "web").passes()
    project.gitteam("remove", "web").passes()
    project.gitteam("uninstall").passes()
    assert not web.path.parent.exists()
    assert (tmp_path / "ui/index.js").read_text() == "ui\n"


@pytest.mark.parametrize("used", ["@shop/web/a.ts", ".bin/web"])
def test_a_linked_node_modules_serves_the_gates_their_own_workspace_packages(make_project, used):
    gate = f"grep PAD node_modules/pad/index.js && ! grep BROKEN node_modules/{used}"
    team = f"{TEAM}worktree: {{setup: ln -s ../../repo/node_modules .}}\ngates: ['{gate}']\n"
    project = make_project(team, IGNORES)
    project.write({"node_modules/pad/index.js": "PAD\n"})
    for name, destination in (("@shop/web", "../../src/web"), (".bin/web", "../@shop/web/a.ts")):
        (project.path / "node_modules" / name).parent.mkdir()
        (project.path / "node_modules" / name).symlink_to(destination)
    web = project.start("web")

    result = done_with(web, {"src/web/a.ts": "BROKEN\n"})

    assert (result.code, "[gate-failed]" in result.stderr) == (1, True)
    assert "own checkout: the workspace packages in node_modules\n" in result.stderr
    web.finish({"src/web/a.ts": "fixed\n"})
    assert project.read("node_modules/pad/index.js") == "PAD\n"
    assert os.readlink(project.path / "node_modules/@shop/web") == "../../src/web"

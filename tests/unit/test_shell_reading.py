import os

import pytest

from gitteam.guards.shell.screen import may_matter
from gitteam.guards.shell.script import read_script
from gitteam.guards.shell.syntax import from_powershell
from gitteam.guards.shell.targets import targets_of
from gitteam.guards.shell.words import UNKNOWN

WRITES = {
    "echo a > f": ["f"],
    "echo a >>f 2>g": ["f", "g"],
    "echo a &> 'my file'": ["my file"],
    "> f": ["f"],
    "cd src && echo a > f": ["src/f"],
    "cd src; cd ..; touch f": ["f"],
    "(cd src && touch a); touch b": ["src/a", "b"],
    "pushd src; touch a; popd; touch b": ["src/a", "b"],
    "{ echo a; echo b; } > f": ["f"],
    "for x in 1 2; do echo $x; done > f": ["f"],
    "echo a | tee -a f g": ["f", "g"],
    "echo a | sudo -u root tee f >/dev/null": ["/dev/null", "f"],
    "sed -i 's/a/b/' f g": ["f", "g"],
    "sed -Ei.bak -e s/a/b/ f": ["f"],
    "sed -i '' s/a/b/ f": ["f"],
    "sed --in-place s/a/b/ src/*.py": ["src/a.py", "src/b.py"],
    "perl -pi -e 's/a/b/' f": ["f"],
    "cp a 2>/dev/null f": ["/dev/null", "f"],
    "cp x y src": ["src/x", "src/y"],
    "cp -t src x": ["src/x"],
    "cp -r src copy": ["copy/a.py", "copy/b.py"],
    "mv a src/": ["a", "src/a"],
    "rm -rf -- -f src": ["-f", "src"],
    "rm src/{a,b}.py": ["src/a.py", "src/b.py"],
    "rm 'src/*.py'": ["src/*.py"],
    "ln -s elsewhere f": ["f"],
    "chmod +x f; chmod -x g": ["f", "g"],
    "install -m 644 a f": ["f"],
    "dd if=a of=f": ["f"],
    "truncate -s 0 f": ["f"],
    "sort -o f a": ["f"],
    "curl -sSLo f localhost": ["f"],
    "bash -c 'cd src && echo a > f'": ["src/f"],
    "bash -lc \"sh -c 'touch f'\"": ["f"],
    "eval 'touch f'": ["f"],
    "bash <<'EOF'\ntouch f\nEOF": ["f"],
    "bash <<< 'touch f'": ["f"],
    "cat > f <<'EOF'\nrm g\nEOF": ["f"],
    "cat <<EOF > f\nrm g\nEOF": ["f"],
    "cat <<EOF | tee f\nrm g\nEOF": ["f"],
    "cat <<EOF > f && touch h\nrm g\nEOF": ["f", "h"],
    "cd src && cat > f <<EOF\n$(touch g)\nEOF": ["src/f", "src/g"],
    'echo "$(touch f)"': ["f"],
    'D=src; echo a > "$D/f"; touch ${D}/g': ["src/f", "src/g"],
    'export D=src && touch "$PWD/$D/f"': ["src/f"],
    "env A=1 timeout 5s /bin/rm f": ["f"],
    "env -C src touch f": ["src/f"],
    'r\\m f; "r"m g': ["f", "g"],
    "touch my\\ file $'a\\nb'": ["my file", "a\nb"],
    "if true; then rm f; fi": ["f"],
    "for f in src/*.py; do sed -i s/a/b/ $f; done": ["src/a.py", "src/b.py"],
    "f() { cd src; }; touch q": ["q"],
    "uv run --frozen rm f": ["f"],
    "tee <<EOF > f; ls g\nbody\nEOF": ["f"],
    "cat <<EOF > f; touch g; rm h\nrm body\nEOF": ["f", "g", "h"],
    "cat > f <<'EOF'; cd src; touch g;\nrm body\nEOF\ntouch h": ["f", "src/g", "src/h"],
    "cat > f <<'EOF'\n    EOFError,\ndef g() -> int: pass\nEOF\ntouch h": ["f", "h"],
    "cat > f <<'EOF'\ncat <<-EOF\n\tEOF\nrm g\nEOF\ncat > h <<-PY\n\tPYTHON > i\n\tPY\nrm j": ["f", "h", "j"],
    "bash <<END\nENDPOINT=1\ntouch f\nEND": ["f"],
    'cd "$(pwd)/src" && touch `pwd`/f': ["src/f"],
    "true && " * 2000 + "touch f": ["f"],
    "true >g || " * 1500 + "touch h": ["g"] * 1500 + ["h"],
    "tidy() { rm f; }; trap tidy EXIT": ["f"],
    "echo a >! f; echo b >>!g; make &>! h; make >>| i": ["f", "g", "h", "i"],
    "echo a > '!' f": ["!"],
    "nocorrect mv a b; noglob touch c; repeat 2 rm d; =rm e; chdir src; rm f": ["a", "b", "c", "d", "e", "src/f"],
}
NO_VISIBLE_WRITES = [
    "git commit -m 'rm f && echo > g'",
    "git commit -m \"$(cat <<'EOF'\nrm f\nsed -i x g > h\nEOF\n)\"",
    "git commit -m \"$(cat <<'EOF'\nEOFError is caught\nrm f\nEOF)\"",
    "python - <<'EOF'\nrm = 1 > 0\nEOF",
    "grep -r 'a > b' . 2>&1 | sort",
    "sed -n 's/a/b/p' f",
    "[[ a > b ]] && echo $((2 > 1))",
    "cat < f  # rm g",
    "command -v rm",
    "function wipe { rm -r src; }; ls",
    'cd "$(mktemp -d)" && touch f',
    "rm $UNSET/f; cd $(cat where)/x && touch g",
    "find . -name x | xargs -I{} rm {}",
    "F=f; for F in $(ls); do rm $F; done",
]


@pytest.fixture
def written(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("a.py", "b.py"):
        (tmp_path / "src" / name).touch()

    def read(command):
        script = read_script(command, str(tmp_path), {})
        paths = [*script.redirected_to, *(target.path for run in script.invocations for target in targets_of(run))]
        return sorted(os.path.normpath(path).removeprefix(f"{tmp_path}/") for path in paths if UNKNOWN not in path)

    return read


@pytest.mark.parametrize("command", WRITES, ids=lambda command: command[-50:])
def test_visible_writes_are_found_and_never_screened_out(written, command):
    assert written(command) == sorted(WRITES[command])
    assert may_matter(command)


@pytest.mark.parametrize("command", NO_VISIBLE_WRITES)
def test_quoted_words_and_unknown_paths_are_no_writes(written, command):
    assert written(command) == []


@pytest.mark.parametrize("command", ["ls -la", "pytest -q 2>&1 | tail", "git status; git diff >/dev/null", "cat a"])
def test_everyday_commands_need_no_parser(command):
    assert not may_matter(command)


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("Set-Location src; 'a' > .\\f; Pop-Location; make *> g", ["g", "src/f"]),
        ("& rm 'it''s' `\n  src\\a.py", ["it's", "src/a.py"]),
        ("$text = @'\nit's > f\nrm g\n'@\n$text > h", ["h"]),
        ('echo "a `" > f" # > g\n<# rm h #> make 2> $null > "$env:TEMP\\log"', []),
    ],
)
def test_powershell_is_read_by_its_own_rules_of_quoting(written, command, paths):
    assert written(from_powershell(command)) == paths


def test_a_command_inside_too_many_evals_is_marked():
    assert not read_script("eval " * 3 + "rm f", "/", {}).is_too_complex
    assert read_script("eval " * 20 + "rm f", "/", {}).is_too_complex


@pytest.mark.parametrize(("opening", "closing"), [("( ", " )"), ("{ ", "; }"), ('echo "$(', ')"')])
def test_a_command_too_deep_to_follow_is_marked(opening, closing):
    assert not read_script(opening * 40 + "rm f" + closing * 40, "/", {}).is_too_complex
    assert read_script(opening * 1200 + "rm f" + closing * 1200, "/", {}).is_too_complex


def test_a_variable_that_keeps_doubling_becomes_unknown(written):
    assert written("a=x; " + "a=$a$a; " * 200 + "rm $a f") == ["f"]

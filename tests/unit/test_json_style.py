"""The settings file passes the project's Prettier, and a person's own text in it stays."""

import json
import subprocess

import pytest

from gitteam.install.json_style import Style, project_style, render

from support.linters import PRETTIER

PATH = ".claude/settings.local.json"
SETTINGS = {
    "hooks": {"Stop": [{"hooks": [{"command": "/a/hook", "args": ["PostToolUseFailure"], "timeout": 60}]}], "None": []},
    "permissions": {f"rules{length}": ["Read(a)", "x" * length] for length in range(20, 100)},
}
OVERRIDES = [{"files": "*.{json,md}", "options": {"tabWidth": 3}}, {"files": ["*.ts"], "options": {"useTabs": True}}]
CONFIGS = [
    ({}, Style()),
    ({".prettierrc.yml": "tabWidth: 4\nprintWidth: 120\n"}, Style("    ", 4, 120)),
    ({"package.json": '{"prettier": {"useTabs": true, "endOfLine": "crlf"}}'}, Style("\t", newline="\r\n")),
    ({"prettier.config.mjs": "export default {\n  // useTabs: true,\n  printWidth: 60,\n};"}, Style(width=60)),
    ({".prettierrc": json.dumps({"tabWidth": 8, "overrides": OVERRIDES}, indent="\t")}, Style("   ", 3)),
    ({".editorconfig": "[*]\nindent_style = tab\nindent_size = 4\n[*.py]\nindent_size = 8\n"}, Style("\t", 4)),
    ({".editorconfig": "[*]\nindent_size = 4\n", ".prettierrc.toml": "tabWidth = 2\n"}, Style()),
]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.mark.parametrize(("files", "style"), [*CONFIGS, ({".prettierrc": "{[", "package.json": "[1]"}, Style())])
def test_the_projects_options_are_read(tmp_path, files, style):
    write(tmp_path, files)

    assert project_style(str(tmp_path), PATH) == style


@pytest.mark.skipif(not PRETTIER, reason="Prettier is not installed")
def test_prettier_passes_it_under_each_projects_options(tmp_path):
    for number, (files, style) in enumerate(CONFIGS):
        write(tmp_path / str(number), files | {PATH: render(SETTINGS, style)})

    subprocess.run([PRETTIER, "--check", *(f"{n}/{PATH}" for n in range(len(CONFIGS)))], cwd=tmp_path, check=True)


def test_a_persons_text_and_indent_stay():
    env, group = '{ "A": "\\u00e9 ]},\\"",   "B": 1.50 }', '{"hooks": [ ]}'
    old = f'{{\n\t"env": {env},\n\t"hooks": {{"Stop": [{group}]}}\n}}'
    settings = json.loads(old)
    settings["hooks"]["Stop"].append({"args": ["Stop"]})

    assert render(settings, Style(), old) == (
        f'{{\n\t"env": {env},\n\t"hooks": {{\n\t\t"Stop": [\n\t\t\t{group},\n'
        '\t\t\t{\n\t\t\t\t"args": ["Stop"]\n\t\t\t}\n\t\t]\n\t}\n}\n'
    )

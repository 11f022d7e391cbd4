"""What a judge is told about a change to a lock file."""

import pytest

from gitteam.rules.manifests import lock_file_summary

# How each tool writes one package.
FORMATS = {
    "uv, Poetry, Cargo": '[[package]]\nname = "{0}"\nversion = "{1}"\ndependencies = [\n    {{ name = "other" }},\n]',
    "npm": '    "node_modules/x/node_modules/{0}": {{\n      "version": "{1}",\n      "engines": {{\n      }}\n    }},',
    "Composer": '        {{\n            "name": "{0}",\n            "version": "{1}",\n        }},',
    "Pipenv": '        "{0}": {{\n            "hashes": [],\n            "version": "=={1}"\n        }},',
    "Yarn 1": '{0}@^1.0.0, {0}@^1.1.0:\n  version "{1}"\n  dependencies:\n    other "^2"',
    "Yarn 4": '"{0}@npm:^1.0.0":\n  version: {1}\n  resolution: "{0}@npm:{1}"',
    "pnpm": "  {0}@{1}:\n    resolution: {{integrity: sha512-x}}",
    "Bun": '    "{0}": ["{0}@{1}", "", {{}}, "sha512-x"],',
    "Bundler": "    {0} ({1})\n      other (>= 2)",
    "Mix": '  "{0}": {{:hex, :{0}, "{1}", "abc", [:mix], [], "hexpm"}},',
    "pub": '  {0}:\n    dependency: transitive\n    description:\n      name: {0}\n    version: "{1}"',
    "Terraform": 'provider "{0}" {{\n  version     = "{1}"\n}}',
    "saved with CRLF": 'name = "{0}"\r\nversion = "{1}"\r',
}


def lock(entry, **versions):
    return "\n".join(entry.format(name, version) for name, version in versions.items()).split("\n")


@pytest.mark.parametrize("entry", FORMATS.values(), ids=FORMATS)
def test_the_packages_that_changed_are_named(entry):
    old = lock(entry, kept="1.0.0", raised="1.1.0", gone="3.0.0")
    new = lock(entry, kept="1.0.0", raised="1.2.0", fresh="0.1.0")

    assert lock_file_summary(old, new) == [
        "packages added: fresh 0.1.0",
        "packages changed: raised 1.1.0 -> 1.2.0",
        "packages removed: gone",
    ]


def test_go_and_gradle_name_a_package_by_its_path():
    go = ["example.com/a v1.2.0 h1:x=", "example.com/a v1.2.0/go.mod h1:y="]
    assert lock_file_summary([], go) == ["packages added: example.com/a v1.2.0"]
    assert lock_file_summary([], ["org.example:a:1.2=compileClasspath"]) == ["packages added: org.example:a 1.2"]


def test_a_new_source_is_named_although_no_version_changed():
    entry = 'name = "a"\nversion = "1"\nurl = "https://{}/a.whl"'
    old, new = entry.format("one.example"), entry.format("one.example@Two.example")

    assert lock_file_summary(old.split("\n"), new.split("\n")) == [
        "no package or version changed",
        "hosts that it did not name before: two.example",
    ]


def test_an_unknown_format_is_not_called_unchanged():
    assert lock_file_summary(["a"], ["b"]) == ["its packages could not be read"]


def test_the_summary_stays_short():
    new = lock(FORMATS["uv, Poetry, Cargo"], **{f"{number}{'p' * 400}": "1" for number in range(3000)})

    [line] = lock_file_summary([], new)

    assert len(line) < 7000 and line.endswith("and 2940 more")

"""Imports stand at the top of a module, except where loading less matters."""

import ast
from pathlib import Path

import gitteam

PACKAGE = Path(gitteam.__file__).parent
# A hook loads these on each tool call or commit.
LOADED_BY_HOOKS = """
    importer agent_clis/claude_settings text git/repo git/teamfile rules/path_matching rules/policy
    work/identity work/teammate/claim workspace/preparation
    ledger/guard_cache ledger/landed ledger/local ledger/snapshot ledger/transaction
    sandbox/client git/worktree git/file_merge guards/conflict_check guards/contention
    guards/after_shell guards/git_hooks guards/shell_check guards/write_check guards/writes
    guards/claude/entry guards/claude/native guards/claude/payload guards/claude/tools guards/codex/entry
"""
# These decide what a command loads, or put off a library that takes several interpreter starts.
LOADED_BY_COMMANDS = """
    __main__ cli/parser cli/commands/ci cli/commands/looking cli/commands/morning cli/commands/running
    cli/commands/page cli/commands/setting_up
    api/calls api/deciding api/landing api/looking api/morning api/planning api/running api/setting_up
    api/reviewing api/task_lists api/watching api/working
    checks/branch checks/pipeline checks/validity forges/gitea forges/github forges/gitlab forges/site
    git/loose model/task cli/command forges/forge install/assets install/git_hooks ledger/record work/check
    git/advance git/filediff git/remote team/document work/landing/deliver work/setup/repair
"""
# It runs at each start of the project's own Python.
LOADED_BY_THE_PROJECT = "workspace/redirect_imports"


def imports_inside_a_function(path):
    functions = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.FunctionDef))
    return any(isinstance(node, ast.Import | ast.ImportFrom) for function in functions for node in ast.walk(function))


def test_only_the_listed_modules_import_inside_functions():
    modules = (path for path in PACKAGE.rglob("*.py") if "compat" not in path.relative_to(PACKAGE).parts)
    found = {str(path.relative_to(PACKAGE).with_suffix("")) for path in modules if imports_inside_a_function(path)}

    assert found == set(f"{LOADED_BY_HOOKS} {LOADED_BY_COMMANDS} {LOADED_BY_THE_PROJECT}".split())

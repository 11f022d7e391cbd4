"""Turn a command's text into a syntax tree. The grammar is bash's, so other spellings are rewritten first."""

import re
import shlex
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_MOST_HEREDOCS_FIXED = 50
_POWERSHELL_TOKEN = re.compile(
    r"""(?P<unknown>@'\r?\n.*?(?:\n'@|\Z)|@"\r?\n.*?(?:\n"@|\Z))
    |(?P<blank><\#.*?(?:\#>|\Z)|(?<!\S)\#[^\n]*|`\r?\n|(?<!\S)&(?=\s))
    |'(?P<single>(?:[^']|'')*+)'
    |"(?P<double>(?:[^"`]|`.|"")*+)"
    |(?P<variable>\$[\w:]+)
    |`(?P<escaped>.)
    |(?P<word>[\w\\-]+|\*(?=>))""",
    re.DOTALL | re.VERBOSE,
)
_POWERSHELL_WORDS = {"set-location": "cd", "chdir": "cd", "push-location": "pushd", "pop-location": "popd", "*": "&"}


def from_powershell(command: str) -> str:
    """Respell PowerShell as bash, far enough to find its programs, folders and redirects. Variables become unknown."""
    return _POWERSHELL_TOKEN.sub(_as_bash, command)


def _as_bash(token: re.Match[str]) -> str:
    kind = token.lastgroup or ""
    text = token[kind].replace("\\", "/")
    if kind == "blank":
        return " "
    if kind == "word":
        return _POWERSHELL_WORDS.get(text.lower(), text)
    if kind in ("unknown", "variable") or (kind == "double" and "$" in text):
        return "${unknown_}"
    return shlex.quote(text.replace("''", "'") if kind == "single" else text)


def parse(text: bytes) -> Node:
    """Parse a script, working around two faults in the grammar's heredocs."""
    parser = Parser(Language(tree_sitter_bash.language()))
    root = parser.parse(text).root_node
    for _ in range(_MOST_HEREDOCS_FIXED if b"<<" in text else 0):
        if (fixed := _without_false_end(root, text)) is None:
            break
        text, root = fixed, parser.parse(fixed).root_node
    if root.has_error:
        # The grammar cannot read `;` after a heredoc's marker. `&&` in its place names the same commands.
        joined = re.sub(rb"<<.*", lambda line: line[0].rstrip(b"; ").replace(b";", b" && "), text)
        if not (other := parser.parse(joined).root_node).has_error:
            return other
    return root


def _without_false_end(root: Node, text: bytes) -> bytes | None:
    """Rewrite the first heredoc that the grammar ends too early. None if there is no such heredoc.

    It ends one at any line that begins with the marker, such as EOFError. Empty quotes in front of
    such a line hide it, and change nothing if the heredoc is a script.
    """
    indent = b""
    for leaf in _leaves(root):
        if leaf.type in ("<<", "<<-"):
            indent = rb"\t*" if leaf.type == "<<-" else b""
        elif leaf.type == "heredoc_end" and (marker := re.escape((leaf.text or b"").strip())):
            start = text.rfind(b"\n", 0, leaf.end_byte) + 1
            # Inside $(...), the shell also takes a marker that the closing bracket follows.
            true_end = re.compile(rb"^%b%b(\)|\r?$)" % (indent, marker), re.MULTILINE).search(text, start)
            end = true_end.start() if true_end else len(text)
            body = re.sub(rb"(?m)^([ \t]*)(?=%b)" % marker, rb"\1''", text[start:end])
            if body != text[start:end]:
                return text[:start] + body + text[end:]
    return None


def _leaves(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += reversed(node.children)
        if not node.children:
            yield node

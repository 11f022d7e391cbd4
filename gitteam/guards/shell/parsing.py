"""Parse a shell command, mending the two places where the grammar reads a heredoc unlike the shell."""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_MOST_HEREDOCS_MENDED = 50


def parse(text: bytes) -> Node:
    parser = Parser(Language(tree_sitter_bash.language()))
    root = parser.parse(text).root_node
    for _ in range(_MOST_HEREDOCS_MENDED if b"<<" in text else 0):
        if (mended := _without_false_end(root, text)) is None:
            break
        text, root = mended, parser.parse(mended).root_node
    if root.has_error:
        # It cannot read `;` after a heredoc's marker. `&&` in its place names the same commands.
        joined = re.sub(rb"<<.*", lambda line: line[0].rstrip(b"; ").replace(b";", b" && "), text)
        if not (other := parser.parse(joined).root_node).has_error:
            return other
    return root


def _without_false_end(root: Node, text: bytes) -> bytes | None:
    """The grammar ends a heredoc at any line that begins with its marker, such as EOFError.

    Empty quotes in front of such lines hide them, and mean nothing should the heredoc be a script.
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

import re

import pytest
from markdown_it import MarkdownIt

from gitteam.forges.markdown import closing_phrases, paragraphs, persons_quote, quote, remark

render = MarkdownIt("commonmark").render


@pytest.mark.parametrize("escape", [remark, quote, lambda text: paragraphs(text, 999)])
@pytest.mark.parametrize(
    "text",
    [
        "Fixes #1, closes !2 and GH-3, @ana",
        "`Fixes #1` `@ana` `https://a.invalid/issues/1` `<!-- gitteam:end -->`",
        "[x](https://a.invalid) www.a.invalid ![x](y)",
        "`a``<img src=x>` \\`<img src=x>` ``<img src=x>`",
        "- /merge\n/merge\n\n/approve\n- - # x\n\n    code\n\n```\n</details>",
    ],
)
def test_an_agents_text_does_nothing(escape, text):
    markdown = escape(text)

    assert not re.search(r"(?m)[#!][12]|GH-3|@ana|://|www\.|^/|<!--", markdown.replace("&#8288;", "_"))
    assert set(re.findall(r"<(\w+)", render(markdown))) <= {"p", "code", "blockquote", "br", "ul", "li"}


def test_an_agents_summary_keeps_its_shape():
    assert render(paragraphs("Adds `ping()`,\nwith a_limit.\n\n* one\n  more\n* two", 999)) == (
        "<p>Adds <code>ping()</code>, with a_limit.</p>\n<ul>\n<li>one more</li>\n<li>two</li>\n</ul>\n"
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("See [the spec](https://a.invalid/@x)", '<a href="https://a.invalid/@x">the spec</a>'),
        ("See <https://a.invalid>", '<a href="https://a.invalid">'),
        ("Return `Vec<T>`, not Box<T>", "<code>Vec&lt;T&gt;</code>, not Box&lt;T&gt;"),
        ("```py\n# note\n@cache\n```\n# Then", "# note\n@cache\n</code></pre>\n<p><strong>Then</strong>"),
        ("Like so:\n\n    a < b\n    @c", "<code>a &lt; b\n@c\n</code>"),
        ("Fixes #1 for @ana", "Fixes #1 for @\u2060ana"),
    ],
)
def test_a_persons_text_keeps_its_links_and_code(text, shown):
    assert shown in render(persons_quote(text))


@pytest.mark.parametrize("text", ["```", "<!-- open", "</details>", "```\n<!-- gitteam:end -->", "a\n    <pre>"])
def test_a_persons_text_stays_in_its_quotation(text):
    markdown = persons_quote(text)
    page = render(f"{markdown}\n\nafter")

    assert page.endswith("</blockquote>\n<p>after</p>\n") and not re.search("<!--|</details|<pre>(?!<code)", page)
    assert "<!-- gitteam:" not in markdown


def test_what_a_person_closes_is_found_outside_code():
    text = "fixes #1, Closes: org/repo#2\n`Fixes #3` prefixes #4\n```\nFixes #5\n```\nResolves https://a.invalid/o/r/issues/6."

    assert closing_phrases(text) == ["fixes #1", "Closes: org/repo#2", "Resolves https://a.invalid/o/r/issues/6"]

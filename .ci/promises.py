"""Prints what a crate's rustdoc pages promise, one fact a line, so that two versions can be compared.

A line that is added breaks no program. So what must not grow, such as the variants of an exhaustive
enum or the required methods of a trait, is a single line.
"""

import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

HEADER = re.compile(r'<h[34] class="code-header">(.*?)</h[34]>', re.DOTALL)
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)
REEXPORT = re.compile(r'<dt id="reexport\.[^"]*">(.*?)</dt>', re.DOTALL)
# A trait that is missing is no promise, and stable Rust cannot name the other two.
NO_PROMISE = re.compile(r"impl(<.*>)? (!|Freeze |UnsafeUnpin )")
PARAMETER_NAME = re.compile(r"(?<=[(, ])(mut )?[a-z_][a-z0-9_]*: ")


def text_of(markup: str) -> str:
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
    return PARAMETER_NAME.sub(
        "", text.replace("( ", "(").replace(", )", ")").replace(" ⓘ", "")
    )


def promises(page: Path) -> Iterator[str]:
    markup = page.read_text(encoding="utf-8").partition('id="blanket-implementations"')[
        0
    ]
    yield from map(text_of, REEXPORT.findall(markup))
    yield from (
        one for one in map(text_of, HEADER.findall(markup)) if not NO_PROMISE.match(one)
    )
    if declaration := DECLARATION.search(markup):
        text = text_of(declaration[1])
        if page.name.startswith("trait."):
            required = re.findall(r'<section id="tymethod\.(\w+)"', markup)
            yield f"{text.partition(' {')[0]} requires {required}"
        else:
            yield text.partition(" {")[0] if "#[non_exhaustive]" in text else text


def main() -> None:
    root = Path(sys.argv[1])
    for page in sorted(root.rglob("*.html")):
        for promise in promises(page):
            print(f"{page.relative_to(root).with_suffix('')}: {promise}")


main()

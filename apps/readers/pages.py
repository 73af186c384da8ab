"""The paragraphs of a web page, without its menus and code."""

from collections.abc import Iterator

import regex
from lxml import etree, html

from ...documents import Paragraph
from ...prose import ends_sentence
from ...rows import InputError

HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
BLOCKS = HEADINGS | frozenset(
    """address article blockquote body center dd details div dl dt fieldset figure form header hr
    li main ol p pre section summary table td th tr ul""".split()  # noqa: SIM905
)
NO_PROSE = """annotation caption del dialog figcaption footer iframe menu nav noscript s script select strike style svg
    template textarea title""".split()  # noqa: SIM905
ROLES = frozenset(["banner", "complementary", "contentinfo", "dialog", "menu", "menubar", "navigation", "search"])
FURNITURE = regex.compile(r"(?i)(?<![a-z])(?:nav|navbar|menu|sidebar|footer|breadcrumbs?|cookies?|toc)(?![a-z])")
NOTE = regex.compile(r"(?i)note|tip|warning|admonition|callout")
UNDISPLAYED = regex.compile(r"(?i)display\s*:\s*none")
CONTENT = "ancestor::main|ancestor::article|ancestor::*[@role='main']"
# A paragraph with more of its text in links than this is a menu, unless it is a sentence.
MAX_LINK_SHARE = 0.6


def is_furniture(element: html.HtmlElement, page_length: int) -> bool:
    """Whether an element holds none of the page's own prose."""
    tag, get = element.tag, element.get
    if tag == "pre" or get("role") in ROLES:
        return True
    if tag == "header" or get("hidden") is not None or UNDISPLAYED.search(get("style", "")):
        # In the content, what is hidden is a folded answer or another tab.
        return tag not in BLOCKS or (element.find(".//h1") is None and not element.xpath(CONTENT))
    if tag == "aside":
        return not NOTE.search(get("class", ""))
    if tag == "button":
        return element.getparent().tag not in ("p", "li", "td", *HEADINGS)
    if tag == "sup":  # a footnote's mark
        before = element.getparent().text if element.getprevious() is None else element.getprevious().tail
        return element.find(".//a") is not None or (before or "").endswith((".", ",", ";", "”", '"'))
    if tag == "a":  # a heading's anchor
        return element.text_content().strip() in ("¶", "#", "↑", "↩︎")
    if tag not in ("div", "ul") or not FURNITURE.search(f"{get('class')} {get('id')}"):
        return False
    # A wrapper may be named after the menu beside it, and a section after the menu that it describes.
    return next(element.iter(*HEADINGS), None) is None and len(element.text_content()) < page_length / 2


def main_content(markup: str) -> html.HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    page = etree.fromstring(markup.encode(errors="replace") + b"<p>", parser)  # so that it is never empty
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"the page cannot be read to its end: {fatal[0].message.strip()}")
    if page.xpath("//meta[@name='generator' and @content='nextturn']"):
        raise InputError("this is a worksheet that nextturn wrote")
    etree.strip_elements(page, *NO_PROSE, with_tail=False)
    return max(page.xpath("//main|//*[@role='main']"), key=lambda main: len(main.text_content()), default=page)


def as_paragraph(text: str, inside: list[str], linked: int) -> Iterator[Paragraph]:
    if text and not HEADINGS.isdisjoint(inside):
        yield Paragraph(text, "heading")
    elif text and (linked <= MAX_LINK_SHARE * len(text) or (ends_sentence(text) and linked < len(text))):
        yield Paragraph(text, "item" if "li" in inside else "cell" if "table" in inside else "text")


def page_paragraphs(markup: str) -> Iterator[Paragraph]:
    root = main_content(markup)
    walk, length = etree.iterwalk(root, ("start", "end")), len(root.text_content())
    parts: list[str] = []
    inside: list[str] = []
    linked, has_plain_text = 0, False  # the second is of the current line
    for event, element in walk:
        is_break = element.tag == "br" and event == "start"
        # A line break ends a paragraph if it is doubled, or follows a line in bold.
        if element.tag in BLOCKS or element is root or (is_break and not has_plain_text):
            yield from as_paragraph("".join(parts).strip(), inside, linked)
            parts, linked, has_plain_text = [], 0, False
        elif is_break:
            parts.append("\n")
            has_plain_text = False
        if event == "end":
            inside.pop()
            text = element.tail or ""
        else:
            inside.append(element.tag if element.tag != "a" or element.get("href") else "span")
            if element is not root and is_furniture(element, length):
                walk.skip_subtree()
                continue
            text = element.text or ""
            text = f"^{text}" if element.tag == "sup" and text.lstrip("-−").isdecimal() else text
        parts.append(text)
        has_plain_text |= bool(text.strip()) and "b" not in inside and "strong" not in inside
        linked += len(text.strip()) if "a" in inside else 0

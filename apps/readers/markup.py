"""The paragraphs of HTML, and of Markdown and Word files, which are turned into HTML first."""

import io
import zipfile
from collections.abc import Iterator

import mammoth
import regex
from bs4.dammit import UnicodeDammit
from lxml import etree, html
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from ...datasets_scripts.files import decode_text
from ...documents import Paragraph, check_length
from ...prose import ends_sentence
from ...rows import InputError, first_line

HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
BLOCKS = HEADINGS | frozenset(
    """address article blockquote body br caption center dd details div dl dt fieldset figcaption figure form header hr
    li main ol p pre section summary table td th tr ul""".split()  # noqa: SIM905
)
NO_PROSE = frozenset(
    """aside button del dialog footer head iframe menu nav noscript pre script select style svg template
    textarea""".split()  # noqa: SIM905
)
ROLES = frozenset(["banner", "complementary", "contentinfo", "dialog", "menu", "menubar", "navigation", "search"])
FURNITURE = regex.compile(r"(?i)(?<![a-z])(?:nav|navbar|menu|sidebar|footer|breadcrumbs?|cookies?|toc)(?![a-z])")
UNDISPLAYED = regex.compile(r"(?i)display\s*:\s*none")
# A paragraph with more of its text in links than this is a menu, unless it is a sentence.
MAX_LINK_SHARE = 0.6
WORD_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        *(f"p[style-name^='{name}'] => !" for name in ("toc", "Code", "Source Code", "HTML Preformatted")),
    ]
)
MAX_XML_BYTES = 200_000_000
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"]).use(front_matter_plugin).use(footnote_plugin)


def is_furniture(element: html.HtmlElement, page_length: int) -> bool:
    """Whether an element holds none of the page's own prose."""
    tag, get = element.tag, element.get
    if tag in NO_PROSE or get("role") in ROLES or get("hidden") is not None or UNDISPLAYED.search(get("style", "")):
        return True
    if tag == "header":
        return element.find(".//h1") is None and not element.xpath("ancestor::main|ancestor::article|ancestor::section")
    if tag == "sup":  # a footnote's mark
        return element.find(".//a") is not None
    if tag == "a":  # a heading's anchor
        return element.text_content().strip() in ("¶", "#", "↑", "↩︎")
    # A wrapper around the whole page may be named after its menu too.
    is_named_so = tag in ("div", "ul") and FURNITURE.search(f"{get('class')} {get('id')}")
    return bool(is_named_so) and len(element.text_content()) < page_length / 2


def page_paragraphs(markup: str) -> Iterator[Paragraph]:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    if (page := etree.fromstring(markup.encode(errors="replace"), parser)) is None:
        return
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"the page cannot be read to its end: {fatal[0].message.strip()}")
    mains = page.xpath("//main|//*[@role='main']")
    root = max(mains, key=lambda main: len(main.text_content())) if mains else page
    walk, length = etree.iterwalk(root, ("start", "end")), len(root.text_content())

    parts: list[str] = []
    inside: list[str] = []
    linked = 0
    for event, element in walk:
        if element.tag in BLOCKS or element is root:
            text = "".join(parts).strip()
            if text and not HEADINGS.isdisjoint(inside):
                yield Paragraph(text, "heading")
            elif text and (linked <= MAX_LINK_SHARE * len(text) or (ends_sentence(text) and linked < len(text))):
                yield Paragraph(text, "item" if "li" in inside else "text")
            parts, linked = [], 0
        if event == "end":
            inside.pop()
            text = element.tail or ""
        else:
            inside.append(element.tag if element.tag != "a" or element.get("href") else "span")
            text = element.text or ""
            if element is not root and is_furniture(element, length):
                walk.skip_subtree()
                continue
        parts.append(text)
        linked += len(text.strip()) if "a" in inside else 0


def html_paragraphs(data: bytes) -> Iterator[Paragraph]:
    return page_paragraphs(UnicodeDammit(data, is_html=True, user_encodings=["utf-8"]).unicode_markup or "")


def markdown_paragraphs(data: bytes) -> Iterator[Paragraph]:
    text = decode_text(data)
    check_length(len(text))
    return page_paragraphs(MARKDOWN.render(text))


def docx_paragraphs(data: bytes) -> Iterator[Paragraph]:
    file = io.BytesIO(data)
    try:
        size = sum(part.file_size for part in zipfile.ZipFile(file).infolist() if "/media/" not in part.filename)
        if size > MAX_XML_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_XML_BYTES:,} bytes")
        markup = mammoth.convert_to_html(file, style_map=WORD_STYLES, convert_image=lambda image: []).value
    except Exception as error:  # mammoth passes on whatever its zip and XML readers raise
        raise InputError(f"not a Word file that can be read, or it has a password: {first_line(error)}") from None
    return page_paragraphs(markup)

"""HTML, Markdown and Word files, each turned into a page of HTML."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from html import escape

import mammoth
import regex
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin
from w3lib.encoding import html_body_declared_encoding, html_to_unicode

from ...datasets_scripts.files import decode_text
from ...documents import Paragraph, check_length
from ...rows import InputError, first_line
from .pages import page_paragraphs

WORD_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        *(f"p[style-name^='{name}'] => !" for name in ("toc", "Caption", "Code", "Source Code", "HTML Preformatted")),
    ]
)
MAX_XML_BYTES = 200_000_000
# Front matter, and the marks around the notes of documentation sites.
MARKDOWN_EXTRAS = regex.compile(r"\A(---|\+\+\+)\n[\w-]+ ?[:=](?s:.*?)\n\1$|^:::.*|(?<=^> ?)\[!\w+\]", regex.MULTILINE)
# In a sentence, any other tag is being talked about or is a placeholder, as in "put it in a <script> tag".
FORMATTING = regex.compile(
    r"(?i)<!--|</?(?:a|abbr|b|br|code|del|em|font|i|img|kbd|mark|s|small|span|strong|sub|sup|u)\b"
)


def inline_tag(renderer: object, tokens: Sequence[Token], index: int, *unused: object) -> str:
    tag = tokens[index].content
    return tag if FORMATTING.match(tag) else escape(tag)


MARKDOWN = MarkdownIt().enable(["table", "strikethrough"]).use(admon_plugin).use(footnote_plugin)
MARKDOWN.add_render_rule("html_inline", inline_tag)


def html_paragraphs(data: bytes) -> Iterator[Paragraph]:
    return page_paragraphs(html_to_unicode(None, data)[1] if html_body_declared_encoding(data) else decode_text(data))


def markdown_paragraphs(data: bytes) -> Iterator[Paragraph]:
    text = decode_text(data)
    check_length(len(text))
    return page_paragraphs(MARKDOWN.render(MARKDOWN_EXTRAS.sub("", text)))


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

"""Reading a document from a file."""

from collections.abc import Callable, Iterable
from functools import cache
from os import PathLike
from pathlib import Path

from tokenizers import Tokenizer

from ...datasets_scripts.files import decode_text, naming, read_bytes
from ...documents import MAX_DOCUMENT_CHARACTERS, Document, Paragraph, make_document
from ...loading import CHECKPOINTS, DEFAULT_MODEL
from ...plain_text import text_document
from ...rows import InputError
from .markup import docx_paragraphs, html_paragraphs, markdown_paragraphs
from .pdf import pdf_paragraphs

KINDS = {".txt": "txt", ".text": "txt", ".md": "md", ".markdown": "md", ".pdf": "pdf", ".docx": "docx"}
KINDS |= dict.fromkeys([".html", ".htm", ".xhtml"], "html")
UNREADABLE = (".doc", ".odt", ".rtf", ".pages", ".epub", ".ppt", ".pptx", ".xls", ".xlsx", ".png", ".jpg", ".jpeg")
READERS: dict[str, Callable[[bytes], Iterable[Paragraph]]] = {
    "md": markdown_paragraphs,
    "html": html_paragraphs,
    "docx": docx_paragraphs,
    "pdf": pdf_paragraphs,
}
MAX_BYTES = {"txt": 2 * MAX_DOCUMENT_CHARACTERS, "md": 2 * MAX_DOCUMENT_CHARACTERS, "html": 100_000_000}
MAX_BYTES |= dict.fromkeys(["pdf", "docx"], 1_000_000_000)


@cache
def english_vocabulary() -> frozenset[str]:
    return frozenset(Tokenizer.from_file(str(CHECKPOINTS / DEFAULT_MODEL / "tokenizer.json")).get_vocab())


def kind_of(path: str | PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix in UNREADABLE:
        raise InputError(f"{suffix} files cannot be read; save it as .docx, .pdf, .html or .txt")
    if suffix in (".csv", ".tsv", ".json"):
        raise InputError(f"{suffix} files are not read as documents; write JSON Lines, each with a 'text', as .jsonl")
    return KINDS.get(suffix, "txt")


def parse_document(data: bytes, kind: str) -> Document:
    if not data.strip():
        raise InputError("the file is empty")
    if kind == "txt":
        return text_document(decode_text(data), english_vocabulary())
    return make_document(READERS[kind](data), english_vocabulary(), "page" if kind == "pdf" else None)


def read_document(path: str | PathLike) -> Document:
    """A text, Markdown, HTML, PDF or Word file, by its extension, as the `ask` pipeline takes it."""
    with naming(str(path)):
        kind = kind_of(path)
        return parse_document(read_bytes(str(path), MAX_BYTES[kind]), kind)

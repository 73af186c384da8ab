import io
import textwrap
from html import escape
from pathlib import Path

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from nextturn import InputError
from nextturn.apps.readers import english_vocabulary, parse_document, read_document
from nextturn.plain_text import text_document

EXAMPLE = (Path(__file__).parents[1] / "examples/lighthouse.txt").read_text(encoding="utf-8")
PARAGRAPHS = EXAMPLE.strip().split("\n\n")
SECTIONS = {"The early towers": PARAGRAPHS[:3], "Built in stone": PARAGRAPHS[3:], "The story again": PARAGRAPHS}
CODE = "def flash(lamp):\n    return lamp.turn(speed=2)"


def as_txt(width=10_000, gap="\n\n"):
    blocks = [text for heading, texts in SECTIONS.items() for text in (heading, *texts)]
    blocks = [textwrap.fill(text, width, break_on_hyphens=True) for text in blocks]
    return gap.join(["Home | Lights | Contact", *blocks[:2], textwrap.indent(CODE, "    "), *blocks[2:]])


def as_markdown():
    body = "".join(
        f"## {heading}\n\n" + "".join(f"{textwrap.fill(text)}\n\n" for text in texts) + f"```\n{CODE}\n```\n\n"
        for heading, texts in SECTIONS.items()
    )
    body = body.replace("Cornwall", "[**Cornwall**](https://example.org)").replace("1696.", "1696.[^1]")
    table = "| Year | Tower |\n|-|-|\n| 1698 | One |"
    return f"---\ntitle: A light. A tower.\n---\n- [Home](a)\n\n{table}\n\n{body}[^1]: Or so"


def as_html():
    body = "".join(
        f'<h2>{heading}<a href="#">¶</a></h2>' + "".join(f"<p>{escape(text)}" for text in texts) + f"<pre>{CODE}</pre>"
        for heading, texts in SECTIONS.items()
    )
    body = body.replace("Cornwall", '<a href="c">Corn<!-- x --><b>wall</b></a><sup><a href="#n">1</a></sup>')
    return f"""<title>Lights.</title><script>let a = "Never read this."</script><nav>Go back home.</nav>
        <div class="cookie-bar">We use cookies on this site.</div><ul><li><a href="x">All of our other pages</a></ul>
        <div class="with-sidebar">{body}</div><p hidden>This is hidden.</p><footer>All rights are reserved.</footer>"""


def as_docx():
    document, file = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "This is the header."
    for heading, texts in SECTIONS.items():
        document.add_heading(heading)
        for text in texts:
            document.add_paragraph(text)
    document.save(file)
    return file.getvalue()


def as_pdf(story=None, indented=False):
    styles, file = getSampleStyleSheet(), io.BytesIO()
    body = styles["BodyText"].clone("body", firstLineIndent=15, spaceBefore=0) if indented else styles["BodyText"]
    if story is None:
        story = []
        for heading, texts in SECTIONS.items():
            story += [platypus.Paragraph(heading, styles["h2"]), *(platypus.Paragraph(text, body) for text in texts)]
            story.append(platypus.Preformatted("Print the light.", styles["Code"]))

    def furniture(canvas, document):
        canvas.drawString(70, 400, "The reef is a danger to ships.")
        canvas.drawString(200, 30, f"Page {document.page}")

    template = platypus.SimpleDocTemplate(file, pagesize=(420, 440))
    template.build(story, **({"onFirstPage": furniture, "onLaterPages": furniture} if len(story) > 1 else {}))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("plain.txt", lambda: as_txt().encode()),
        ("wrapped.TXT", lambda: as_txt(72).replace("\n", "\r\n").encode("utf-8-sig")),
        ("lines.txt", lambda: as_txt(gap="\n").encode("utf-16")),
        ("page.md", lambda: as_markdown().encode("utf-8-sig")),
        ("page.html", lambda: as_html().encode()),
        ("old.htm", lambda: ("<meta charset=windows-1252>" + as_html()).encode("cp1252")),
        ("word.docx", as_docx),
        ("spaced.pdf", as_pdf),
        ("indented.pdf", lambda: as_pdf(indented=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_format_gives_the_same_passages(tmp_path, name, make):
    (tmp_path / name).write_bytes(make())
    passages = read_document(tmp_path / name).passages
    assert [passage.text for passage in passages] == ["\n\n".join(texts) for texts in SECTIONS.values()]
    assert [passage.section.split(", page")[0] for passage in passages] == list(SECTIONS)
    assert passages[0].section.startswith("The early towers, page") == name.endswith("pdf")


def texts(text):
    return [passage.text for passage in text_document(text, english_vocabulary()).passages]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("He came from Bris-\ntol with a well-\nknown two-\nor three-man crew.", None),
        ("1. Introduction\n\nThe reef is near.", "The reef is near."),
        ("Tom lives in Paris", "Tom lives in Paris"),
        ("The ﬁre in Tromsø was put\xa0out.[12] It re\xadstarted.", "The fire in Tromsø was put out. It restarted."),
        ("It was built by\n\nHenry Hall.", "It was built by Henry Hall."),
        ("The keepers were:\n- Tom Hill\n- Ann Lee", "The keepers were:\n\nTom Hill\n\nAnn Lee"),
        ("Contents\nThe tower ........ 3\n\nRun it.\n\n$ make all\n\n```\nIt is code.\n```", "Run it."),
        ("Owls hunt mice at night\nBats eat many insects\nFoxes live in dens", "Owls hunt mice at night\n\nBats eat"),
        ("Call len(x) or use max_size = 3 to set the limit.", "Call len(x) or use max_size = 3 to set the limit."),
    ],
)
def test_text_as_people_type_it(typed, read):
    [text] = texts(typed)
    assert text.startswith(read or "He came from Bristol with a well-known two- or three-man crew.")


@pytest.mark.parametrize(
    ("kind", "source", "read"),
    [
        ("html", "<p>It was built by Mr John<br>Rudyerd in 1709.", "It was built by Mr John Rudyerd in 1709."),
        ("html", "<b>The tower</b><br>It fell.<br><br>It rose.", "It fell.\n\nIt rose."),
        ("html", f"<script>{'x' * 999}</script><div class='has-sidebar'>It fell.</div>", "It fell."),
        ("html", "<title>A</title><article><p>Click <button>Save</button> to go on.", "Click Save to go on."),
        (
            "html",
            "<main><div hidden>It is free.</div><aside class=note>It is new.</aside>",
            "It is free.\n\nIt is new.",
        ),
        ("html", "<p>It held 10<sup>6</sup> litres in 1703.<sup>1</sup>", "It held 10^6 litres in 1703."),
        ("html", "<p>It fell.<table><td>name<td>the type of it<td>int</table><figcaption>A ferry.", "It fell."),
        ("md", "It is in a <script> tag.\n\nIt has ~~ten~~ two.", "It is in a <script> tag.\n\nIt has two."),
        (
            "md",
            "---\nIt fell.\n\n---\n!!! note\n\n    It rose.\n\n:::tip\nIt is.\n:::",
            "It fell.\n\nIt rose.\n\nIt is.",
        ),
        ("md", "It is free.\n\n- Files can be up to 25 MB", "It is free.\n\nFiles can be up to 25 MB"),
        (
            "txt",
            "It is.\n\n\tHe said, ‘We sail.’\n\n“I never meant it—”",
            "It is.\n\nHe said, ‘We sail.’\n\n“I never meant it—”",
        ),
        ("txt", "\x1b[31mZoë opened a café.\x1b[0m", "Zoë opened a café."),
        ("txt", "The doct-\nor saw a thous-\nand.", "The doctor saw a thousand."),
        (
            "txt",
            "The count of all the pupils had risen to\n35. It fell.",
            "The count of all the pupils had risen to 35. It fell.",
        ),
        ("txt", "Setting up\n\npip is what installs it.", "pip is what installs it."),
    ],
)
def test_prose_is_kept_whole(kind, source, read):
    assert [passage.text for passage in parse_document(source.encode(), kind).passages] == [read]


def test_a_pages_declared_encoding_is_read_as_a_browser_reads_it():
    [passage] = parse_document(b"<meta charset=iso-8859-1>It is a \x93caf\xe9\x94 now.", "html").passages
    assert passage.text == "It is a “café” now."


def test_pages_with_few_lines_are_no_headers():
    lines = [f"The fox found {number} eggs." for number in range(5)]
    style = getSampleStyleSheet()["BodyText"]
    story = [part for line in lines for part in (platypus.Paragraph(line, style), platypus.PageBreak())]
    assert parse_document(as_pdf(story), "pdf").passages[0].text.split() == " ".join(lines).split()


@pytest.mark.parametrize(
    "text",
    [
        "Der Leuchtturm steht auf einem Riff vor der Küste und wurde im Jahr 1882 fertig gebaut.",
        "El faro se construyó sobre un arrecife y no se terminó hasta 1882.",
        "De vuurtoren is in 1882 gebouwd en was een van de hoogste van het land.",
        "Le phare a été construit sur un récif au large de la côte.",
        "灯塔建在礁石上，于1882年完工。",
        "Маяк стоит на рифе у побережья.",
    ],
)
def test_another_language_is_named_as_the_cause(text):
    with pytest.raises(InputError, match="not English"):
        texts(text)


def test_a_foreign_section_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="not English prose are left out, such as 'Auf Deutsch'"):
        found = texts(f"{EXAMPLE}\nAuf Deutsch\n\n" + "Der Leuchtturm steht auf einem Riff vor der Küste. " * 50)
    assert found == [EXAMPLE.strip()]


def test_a_scan_is_named_as_the_cause():
    picture = io.BytesIO()
    Image.new("L", (50, 50)).save(picture, "png")
    with pytest.raises(InputError, match="probably a scan"):
        parse_document(as_pdf([platypus.Image(picture)]), "pdf")


@given(st.lists(st.tuples(st.sampled_from(["the word ", "It ends. ", "a line\n"]), st.integers(1, 900)), max_size=6))
def test_passages_are_short_and_lose_no_word_of_prose(parts):
    text = "".join(part * times + "and that is all.\n \n" for part, times in [*parts, ("", 0)])
    passages = [passage.split() for passage in texts(text)]
    assert [word for passage in passages for word in passage] == text.split()
    assert all(0 < len(passage) <= 800 for passage in passages)


@given(
    st.lists(st.sampled_from([*"\n\r\t\x0c\x85\u2028\xad -#*.:`|", "the", "Owl", "<p>", "<li>", "</a>", "1.", "```"]))
)
def test_any_text_is_read_or_refused(parts):
    for kind in ("txt", "md", "html"):
        try:
            passages = parse_document("".join(parts).encode(), kind).passages
        except InputError:
            continue
        assert all(passage.text == passage.text.strip() != "" for passage in passages)

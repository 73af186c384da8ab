"""`nextturn demo`: the models in a browser. A visitor's text is in that visitor's components and nowhere else."""

import io
import tempfile
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from .. import pipeline
from ..datasets_scripts.files import naming
from ..documents import Document
from ..evaluation.plots import plot_attention, plot_copying
from ..messages import as_messages
from ..plain_text import text_document
from ..rows import InputError, first_line
from .readers import KINDS, english_vocabulary
from .sources import find_sources
from .worksheet import article
from .writers import WRITERS, as_line

# Visitors wait for each other, so a long document belongs on the command line.
MAX_CHARACTERS, MAX_UPLOAD = 100_000, "20mb"
# Uploads and downloads are deleted when they are this many seconds old, and when the demo ends.
FILE_LIFE = 3600
# One request runs at a time: it takes every core, and neither the readers' warnings nor plots are thread-safe.
IN_TURN: dict[str, Any] = {"concurrency_id": "models"}
DOWNLOADS = {"html": "Worksheet", "csv": "Spreadsheet", "jsonl": "JSON Lines"}
SAMPLE = (
    "Ilse Brandvold opened a bakery in Tromsø in 1998. She had learnt the trade from her uncle, Anders, who baked for "
    "the fishing fleet. The shop is known for its cardamom buns, and sells about four hundred of them a day. In 2008 a "
    "flood ruined the ovens, and the bakery was closed for three months. Her daughter Maja now runs a second shop at "
    "the airport."
)
CSS = """
article > div { display: flex; flex-wrap: wrap; gap: 1rem 2rem; font-size: 1.05rem; overflow-wrap: anywhere; }
article .passage { flex: 3 1 24rem; white-space: pre-line; line-height: 1.7; }
article ol { flex: 2 1 16rem; margin: 0 !important; padding-left: 2em !important; list-style: decimal !important; }
article li a { display: block; padding: 0 !important; text-align: left; text-decoration: none !important; }
article mark { background: #ffec99; color: #000 !important; }
article mark:target { outline: 2px solid #b35c00; }
"""


@contextmanager
def shown() -> Iterator[None]:
    """Tell the visitor of a mistake. Gradio takes the message as HTML."""
    try:
        yield
    except InputError as error:
        raise gr.Error(escape(str(error)), print_exception=False) from None


def check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise InputError(f"It has {size:,} characters, and the demo takes {MAX_CHARACTERS:,}. Use `nextturn ask`.")


def read(text: str, file: str | None) -> tuple[str, Document]:
    """The name and content of the uploaded file, if there is one, or else of the text."""
    if file:
        with naming(name := Path(file).name):
            _, document, notes = next(find_sources([file], None)).read_with_notes()
        for note in notes:
            gr.Warning(escape(note.replace(file, name)))
    elif text.strip():
        check_size(len(text))
        name, document = "Your text", text_document(text, english_vocabulary())
    else:
        raise InputError("Paste some text or upload a file first.")
    check_size(sum(len(passage.text) for passage in document.passages))
    return name, document


def document_inputs(sample: str, label: str) -> list[Any]:
    with gr.Row(equal_height=True):
        text = gr.Textbox(sample, label=label, lines=6, max_lines=10, scale=3)
        file = gr.File(label="Or a file instead", file_types=list(KINDS), height=200, scale=1)
    return [text, file]


def ask_tab(asker: Any) -> None:
    def ask(text: str, file: str | None, standalone: bool) -> Iterator[list[Any]]:
        with shown():
            name, document = read(text, file)
            found = enumerate(asker(document, standalone=standalone), 1)
            if not (conversations := [{"id": f"{name}#{number}", "source": name, **each} for number, each in found]):
                raise InputError("The model found nothing to ask about that it is sure of. It needs English prose.")
        page = "".join(article(each, f"a{place}") for place, each in enumerate(conversations, 1))
        with tempfile.TemporaryDirectory() as folder:  # Gradio has copied the files by the time that this goes on
            files = {kind: Path(folder, f"questions.{kind}") for kind in DOWNLOADS}
            for kind, path in files.items():
                path.write_text("".join(WRITERS[kind](conversations)), encoding="utf-8", newline="")
            yield [page, *(gr.DownloadButton(value=str(path), visible=True) for path in files.values())]

    inputs = document_inputs(SAMPLE, "Your document")
    with gr.Row():
        standalone = gr.Checkbox(label="Every question stands alone, for flash cards", container=False)
        button = gr.Button("Write questions", variant="primary")
    page = gr.HTML(min_height=60)
    with gr.Row():
        downloads = [gr.DownloadButton(f"Download: {label}", visible=False) for label in DOWNLOADS.values()]
    button.click(ask, [*inputs, standalone], [page, *downloads], show_progress_on=page, **IN_TURN)


def chat_tab(chat: Any, document_chat: Any) -> None:
    def reply(message: str, turns: list[str], lines: list[str], text: str, file: str | None) -> list[Any]:
        if message.strip():
            with shown():
                messages = as_messages([*turns, message])
                if file or text.strip():
                    answer = document_chat(messages, documents=dict([read(text, file)]))
                else:
                    answer = chat(messages)
            turns, lines = [*turns, message, answer["content"]], [*lines, escape(message), escape(as_line(answer))]
        roles = ("user", "assistant")
        return ["", turns, lines, [{"role": roles[place % 2], "content": line} for place, line in enumerate(lines)]]

    with gr.Accordion("Chat about a document (leave it empty for small talk)"):
        inputs = document_inputs("", "Document to chat about")
    turns, lines = gr.State([]), gr.State([])
    window = gr.Chatbot(label="Conversation", height=300, render_markdown=False, latex_delimiters=[], buttons=[])
    message = gr.Textbox(label="Your message", submit_btn=True, max_length=2000)
    message.submit(reply, [message, turns, lines, *inputs], [message, turns, lines, window], **IN_TURN)
    window.clear(lambda: ([], []), None, [turns, lines])


def picture(figure: Any, description: str) -> str:
    figure.savefig(data := io.BytesIO(), format="png")
    return f'<img alt="{description}" src="data:image/png;base64,{b64encode(data.getvalue()).decode()}">'


def attention_tab(asker: Any) -> None:
    def draw(passage: str, history: str, answer: str, layer: int, head: int) -> list[str]:
        row = {"passage": passage, "history": list(filter(str.strip, history.splitlines())), "answer": answer}
        with shown():
            copying = plot_copying(asker.model, asker.processor, row)
            attention = plot_attention(asker.model, asker.processor, row, layer, [head])
        return [picture(copying, "Where each word came from"), picture(attention, "Attention over the history")]

    encoder = asker.model.config.encoder
    gr.Markdown("See where the next question's words come from, and how the encoder reads the conversation.")
    with gr.Row():
        passage = gr.Textbox(SAMPLE, label="Passage", lines=4, scale=2, max_length=MAX_CHARACTERS)
        history = gr.Textbox("Who opened a bakery?\nIlse Brandvold", label="Earlier turns, one on each line", lines=4)
        answer = gr.Textbox("cardamom buns", label="Answer to ask for")
    with gr.Row():
        layer = gr.Slider(1, encoder.num_hidden_layers, encoder.num_hidden_layers, step=1, label="Layer")
        head = gr.Slider(1, encoder.num_attention_heads, 1, step=1, label="Head")
    button = gr.Button("Draw", variant="primary")
    with gr.Row():
        pictures = [gr.HTML(min_height=60), gr.HTML(min_height=60)]
    button.click(draw, [passage, history, answer, layer, head], pictures, **IN_TURN)


def build(model: str | None) -> gr.Blocks:
    """`model` writes the questions."""
    asker = pipeline("ask", model)

    @cache
    def warm_up() -> None:
        """The first call traces the model, which can happen while the first visitor reads the page."""
        asker(SAMPLE, turns=1)

    with gr.Blocks(title="nextturn", analytics_enabled=False, delete_cache=(FILE_LIFE, FILE_LIFE)) as app:
        gr.Markdown("# nextturn\nSmall models that write a conversation's next turn. They make mistakes, so check.")
        with gr.Tab("Ask"):
            ask_tab(asker)
        with gr.Tab("Chat"):
            chat_tab(pipeline("chat"), pipeline("document-chat"))
        with gr.Tab("Attention"):
            attention_tab(asker)
        app.load(warm_up, api_visibility="private", **IN_TURN)
    return app


def launch(model: str | None = None, host: str | None = "127.0.0.1", port: int | None = None) -> None:
    """With no `host`, Gradio's environment variables choose it, as on a Space."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # its own are fetched
    look: dict[str, Any] = {"theme": theme, "css": CSS, "footer_links": []}
    app = build(model)
    try:
        app.launch(server_name=host, server_port=port, share=False, max_file_size=MAX_UPLOAD, **look)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}: {first_line(error).partition('. ')[0]}") from None

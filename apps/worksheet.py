"""Conversations as one HTML page, which prints as a worksheet with a key on its own sheet."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import Any

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="nextturn">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 1.05rem/1.55 Georgia, serif; max-width: 72rem; margin: 2rem auto; padding: 0 1.2rem; }}
body {{ overflow-wrap: anywhere; }}
h2, h3, sup, small {{ font-family: system-ui, sans-serif; }}
h2 {{ border-bottom: 1px solid #ccc; break-after: avoid; }}
small {{ color: #666; font-size: 0.8rem; font-weight: normal; margin-left: 0.5em; }}
article {{ margin-bottom: 3rem; }}
.passage {{ white-space: pre-line; }}
mark {{ background: #ffec99; color: inherit; }}
mark:target {{ outline: 2px solid #b35c00; }}
sup {{ color: #8a4700; font-size: 0.7em; line-height: 0; user-select: none; }}
li {{ margin-bottom: 0.6em; break-inside: avoid; }}
li a {{ color: #8a4700; display: block; text-decoration: none; }}
#key {{ display: none; }}
@media screen and (min-width: 55rem) {{
  article > div {{ display: grid; grid-template-columns: 3fr 2fr; gap: 2rem; }}
  article ol {{ margin-top: 0; }}
}}
@media print {{
  body {{ font-size: 11pt; margin: 0; }}
  mark {{ background: none; }}
  sup, li a {{ display: none; }}
  article li::after {{ content: ""; display: block; height: 1.8em; border-bottom: 1px solid #999; }}
  #key {{ display: block; break-before: page; }}
  #key li {{ margin: 0; }}
}}
</style>
"""


def heading(conversation: Mapping[str, Any]) -> str:
    source, section = escape(conversation["source"]), conversation["section"]
    return f"{escape(section)} <small>{source}</small>" if section else source


def marked_passage(conversation: Mapping[str, Any], name: str) -> Iterator[str]:
    """Of two answers that overlap, the later is marked from where the earlier ends."""
    passage, done = conversation["passage"], 0
    for number, turn in sorted(enumerate(conversation["turns"], 1), key=lambda pair: pair[1]["answer_start"]):
        start, end = (max(done, turn["answer_start"] + length) for length in (0, len(turn["answer"])))
        yield escape(passage[done:start])
        yield f'<mark id="{name}-{number}">{escape(passage[start:end])}</mark><sup>{number}</sup>'
        done = end
    yield escape(passage[done:])


def article(conversation: Mapping[str, Any], name: str) -> str:
    """The passage with its answers marked, and the questions. `name` begins the ids of the marks."""
    passage = "".join(marked_passage(conversation, name))
    questions = "".join(
        f'<li>{escape(turn["question"])}<a href="#{name}-{number}">{escape(turn["answer"])}</a></li>\n'
        for number, turn in enumerate(conversation["turns"], 1)
    )
    return (
        f'<article><h2>{heading(conversation)}</h2><div>\n<div class="passage">{passage}</div>\n'
        f"<ol>\n{questions}</ol>\n</div></article>\n"
    )


def write_html(conversations: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as key:
        for place, conversation in enumerate(conversations, 1):
            if place == 1:
                yield HEAD.format(title=escape(f"Questions on {conversation['source']}"))
            yield article(conversation, f"a{place}")
            answers = "".join(f"<li>{escape(turn['answer'])}</li>" for turn in conversation["turns"])
            key.write(f"<h3>{heading(conversation)}</h3><ol>{answers}</ol>\n")
        key.seek(0)
        yield '<section id="key"><h2>Answer key</h2>\n'
        yield from key
        yield "</section>\n</html>\n"

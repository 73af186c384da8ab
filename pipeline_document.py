"""The `document-chat` pipeline: messages and documents in, a reply with its sources out."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .answering import Found, Question, decide, read_excerpts
from .documents import Document
from .intents import find_intent
from .loading import ANSWERER, find_answerer, load
from .pipeline_chat import ChatPipeline, Messages, as_row
from .pipeline_turn import NextTurnPipeline
from .plain_text import text_document
from .retrieval import Excerpt, Library
from .rows import InputError, Row, nearest
from .segmentation import Span

DOES_NOT_SAY = "The document does not say."
# A reply is written from at most this many excerpts: as many as fit beside the history.
CHAT_EXCERPTS = 2
GAP = "\n\n"

Text = str | Document
Documents = Text | Sequence[Text] | Mapping[str, Text] | Library


class DocumentChatPipeline(ChatPipeline):
    """Replies to a conversation about `documents`, which can be given here or in a call.

    They are a text, what `read_document` returns, a list of those or a dict of them by name, or what `index` returns.
    A factual question goes to `answerer`, a checkpoint with an answering head, and anything else to the model. By
    default that is the one saved or pushed with the model, or else the built-in one.

    A reply is a message with three more keys. `kind` is `answer` for a span of a document, `quote` for a whole
    sentence, `unanswered` or `chat`. `evidence` is the sentence behind the first two, and
    `sources` has the `source`, `section` and `passage` of each excerpt that the reply was made from.

    Example:
        >>> chat = nextturn.pipeline("document-chat", documents="The ferry leaves at noon from Pier 4.")
        >>> chat("When does the ferry leave?")["evidence"]
        'The ferry leaves at noon from Pier 4.'
    """

    TASK = "document-chat"

    def __init__(
        self, *args: Any, documents: Documents | None = None, answerer: str | Path | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        model, processor = load(answerer or find_answerer(self.model))
        if model.answer_head is None:
            raise InputError(f"{str(answerer)!r} cannot answer questions: it was trained without 'answers_questions'")
        self.reader = NextTurnPipeline(model=model, processor=processor, device=self.device)
        self.reader.quantizes, self.reader.writes = self.quantizes, False
        self.library = None if documents is None else self.index(documents)

    def save_files(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        super().save_files(save_directory, **kwargs)
        for part in (self.reader.model, self.reader.processor):
            part.save_pretrained(Path(save_directory, ANSWERER))

    def index(self, documents: Documents | None) -> Library:
        """Make documents searchable, so that several calls can share the work."""
        documents = self.library if documents is None else documents
        if documents is None:
            raise InputError("there is nothing to talk about: give 'documents' to the pipeline or to the call")
        if isinstance(documents, Library):
            return documents
        named: Mapping[Any, Any]
        if isinstance(documents, list | tuple):
            named = dict(enumerate(documents))
        else:
            named = documents if isinstance(documents, Mapping) else {None: documents}
        read = {
            name: text if isinstance(text, Document) else text_document(text, self.vocabulary)
            for name, text in named.items()
        }
        return Library(read, lambda passage: (chunk.extent for chunk in self.reader.processor.chunks(passage)))

    def ground(self, library: Library, history: Sequence[str]) -> tuple[Row, list[Excerpt]]:
        """The row that the model replies to, and the excerpts that it reads of it."""
        excerpts = library.search(history, CHAT_EXCERPTS)
        row = {"passage": GAP.join(excerpt.text for excerpt in excerpts), "history": history}
        window, start, used = self.processor.read(row).window, 0, []
        for excerpt in excerpts:
            used += [excerpt] * window.overlaps(Span(start, start + len(excerpt.text)))
            start += len(excerpt.text) + len(GAP)
        return row, used

    def run(self, inputs: Any, batch_size: int | None, documents: Documents | None = None, **kwargs: Any) -> Any:
        for name in kwargs:  # `generate()` would refuse it, but an answer is not generated
            if nearest(name, ["documents"], cutoff=0.7):
                raise InputError(f"unknown argument {name!r}; did you mean 'documents'?")
        return super().run(inputs, batch_size, library=self.index(documents), **kwargs)

    def stream(self, messages: Messages, documents: Documents | None = None, **generate_kwargs: Any) -> Iterator[str]:
        library = self.index(documents)
        row, _ = self.ground(library, as_row(messages)["history"])
        return self.stream_row(row, messages, documents=library, **generate_kwargs)

    def _forward(self, inputs: dict[str, Any], batch_size: int | None, **generate_kwargs: Any) -> dict[str, Any]:
        library = generate_kwargs.pop("library")
        histories = [row["history"] for row in inputs["rows"]]
        questions = {
            # The head learnt from conversations that say "unknown".
            number: Question(*intent, ["unknown" if turn == DOES_NOT_SAY else turn for turn in before])
            for number, (*before, message) in enumerate(histories)
            if (intent := find_intent(message))
        }
        readings = read_excerpts(self.reader, library, list(questions.values()), batch_size)
        replies = {
            number: answer_reply(found)
            for (number, question), own in zip(questions.items(), readings, strict=True)
            if (found := decide(question, library, own)) or not question.may_be_chat
        }
        talks = {number: self.ground(library, each) for number, each in enumerate(histories) if number not in replies}
        written = super()._forward({"rows": [row for row, _ in talks.values()]}, batch_size, **generate_kwargs)
        for (number, (_, used)), text in zip(talks.items(), written["replies"], strict=True):
            replies[number] = reply(text, "chat", None, used)
        return {"replies": [replies[number] for number in sorted(replies)]}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        return outputs["replies"]


def reply(content: str, kind: str, evidence: str | None, used: Sequence[Excerpt]) -> dict[str, Any]:
    sources = [excerpt.citation() for excerpt in used]
    return {"role": "assistant", "content": content, "kind": kind, "evidence": evidence, "sources": sources}


def answer_reply(found: Found | None) -> dict[str, Any]:
    if found is None:
        return reply(DOES_NOT_SAY, "unanswered", None, [])
    return reply(found.text, "quote" if found.text == found.sentence else "answer", found.sentence, [found.excerpt])

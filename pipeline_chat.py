"""The `chat` pipeline: messages in, the assistant's next message out."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from .messages import read_messages
from .pipeline_base import RowPipeline
from .rows import InputError, Row, check_row
from .segmentation import split_words

Messages = str | Sequence[Mapping[str, Any]]
# How a word is spelt can depend on this many words after it.
HELD_BACK = 2


def as_row(messages: Messages) -> Row:
    said = read_messages([{"role": "user", "content": messages}] if isinstance(messages, str) else messages)
    if not said:
        raise InputError("there is no message to reply to")
    row = {"history": [turn.text for turn in said]}
    check_row(row)
    return row


class ChatPipeline(RowPipeline):
    """Replies to a conversation, which is a list of `role`/`content` messages or the text of a first message.

    A list of conversations gives a list of replies. Other keyword arguments go to `generate()`.

    Example:
        >>> chat = nextturn.pipeline("chat")
        >>> chat([{"role": "user", "content": "Shall we go out for dinner?"}])["role"]
        'assistant'
    """

    TASK = "chat"

    def __call__(self, messages: Messages | Sequence[Messages], batch_size: int | None = None, **kwargs: Any) -> Any:
        many = isinstance(messages, list | tuple) and bool(messages) and not isinstance(messages[0], Mapping)
        replies = self.run(messages if many else [messages], batch_size, **kwargs)
        return replies if many else replies[0]

    def stream(self, messages: Messages, **generate_kwargs: Any) -> Iterator[str]:
        """Yield a reply in parts, as it is written. Beam search has nothing to show before its end."""
        return self.stream_row(as_row(messages), messages, **generate_kwargs)

    def stream_row(self, row: Row, messages: Messages, **generate_kwargs: Any) -> Iterator[str]:
        """`row` is what the model reads for `messages`."""
        generate_kwargs["num_return_sequences"] = 1  # or the reply might not be the one that was shown
        drafts = SimpleQueue[list[int] | None]()
        window, shown = self.processor.read(row).window, 0

        def unseen(text: str, held_back: int) -> Iterator[str]:
            nonlocal shown
            ends = [0, *(word.end for word in split_words(text))]
            if (ready := len(ends) - 1 - held_back) > shown:
                yield text[ends[shown] : ends[ready]]
                shown = ready

        with ThreadPoolExecutor(1) as writer:
            reply = writer.submit(self, messages, on_step=drafts.put, **generate_kwargs)
            reply.add_done_callback(lambda _: drafts.put(None))
            for draft in self.processor.spell(iter(drafts.get, None), row, window):
                yield from unseen(draft, HELD_BACK)
            yield from unseen(reply.result()["content"], 0)

    def preprocess(self, conversations: Sequence[Messages]) -> dict[str, Any]:
        return {"rows": list(map(as_row, conversations))}

    def _forward(self, inputs: dict[str, Any], batch_size: int | None, **generate_kwargs: Any) -> dict[str, Any]:
        def reply(rows: Sequence[Row]) -> Iterator[str]:
            return (candidates.best(1)[0] for candidates in self.write_turns(rows, batch_size, **generate_kwargs))

        return {"replies": self.share_out(reply, inputs["rows"], **generate_kwargs)}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        return [{"role": "assistant", "content": text} for text in outputs["replies"]]

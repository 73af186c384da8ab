"""Model configurations."""

from os import PathLike
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, BertConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .sharing import Shared, save_code

HISTORY_MODES = ("nosep", "sep", "detect", "roles")


@strict
class Bert2TransConfig(Shared, PreTrainedConfig):
    """Settings of a BERT2Trans model. The defaults are the paper's model, with every addition turned off.

    Args:
        encoder: Configuration of any BERT-like encoder.
        decoder: A `BertConfig` of the encoder's width. By default it has two layers of the encoder's shape.
        history_mode: How the model learns where turns begin. `nosep`: it does not. `sep`: from a separator between
            them. `detect`: by predicting the boundaries (eq. 3). `roles`: from an embedding added to each piece, which
            also marks the answer in the passage.
        history_turns: How many of the newest turns are read. A question and its answer are two turns.
        answer_window: Pieces of the passage kept before and after the answer. `None` keeps all that fit.
        max_source_length: Most pieces in one input.
        use_copy: Whether the decoder may copy from its input (eq. 9-10).
        shortlist_size: Number of pieces that can be generated without copying. `None` allows the whole vocabulary.
        output_reads_state: Whether eq. 8 reads the decoder state beside the attended state.
        deliberation: Whether a first decoder drafts from the history, and a second rewrites from draft and passage.
        max_draft_length: Most pieces in a draft.
        generation_loss_weight: The paper's lambda (eq. 13). Only `detect` has a boundary loss to weigh against.
        max_answer_length: Longest span, in pieces, that the answer selection head scores. `None` leaves the head out.
        selection_loss_weight: Weight of that head's loss.
        answers_questions: Whether a second head of that kind finds a question's answer. `ask` checks its turns with it.
        answering_loss_weight: Weight of that head's loss.
        reviews_questions: Whether, beside that head, a third tells if a question is fit to use with its answer.
        reviewing_loss_weight: Weight of that head's loss.
        pad_token_id, decoder_start_token_id, eos_token_id: The tokenizer's padding, `[CLS]` and `[SEP]` ids.
    """

    model_type = "bert2trans"
    sub_configs_defaults = {
        "encoder": SubConfigSpec(config_class=AutoConfig, model_type="bert"),
        "decoder": SubConfigSpec(config_class=BertConfig),
    }
    keys_to_ignore_at_inference = ["cache"]

    encoder: Any = None
    decoder: Any = None
    history_mode: str = "detect"
    history_turns: int = 6
    answer_window: list[int] | None = None
    max_source_length: int = 512
    use_copy: bool = True
    shortlist_size: int | None = None
    output_reads_state: bool = False
    deliberation: bool = False
    max_draft_length: int = 24
    generation_loss_weight: float | int = 0.9
    max_answer_length: int | None = None
    selection_loss_weight: float | int = 0.5
    answers_questions: bool = False
    answering_loss_weight: float | int = 2.0
    reviews_questions: bool = False
    reviewing_loss_weight: float | int = 6.0
    pad_token_id: int = 0
    decoder_start_token_id: int = 101
    eos_token_id: int = 102
    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        if self.decoder is None:
            self.encoder, _ = self.sub_configs_defaults["encoder"].create_subconfig("encoder", self.encoder)
            self.decoder = decoder_like(self.encoder)
        super().__post_init__(**kwargs)

    def save_files(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        """A checkpoint that came with remote code is saved with it."""
        if hasattr(self, "auto_map"):
            save_code(save_directory)
        super().save_files(save_directory, **kwargs)

    def validate_settings(self) -> None:
        if self.history_mode not in HISTORY_MODES:
            raise ValueError(f"history_mode must be one of {', '.join(HISTORY_MODES)}, not {self.history_mode!r}")
        if self.history_turns < 0:
            raise ValueError("history_turns must be 0 or more")
        if self.answer_window is not None and (len(self.answer_window) != 2 or min(self.answer_window) < 0):
            raise ValueError("answer_window must be two counts: the pieces before the answer and the pieces after it")
        positions = getattr(self.encoder, "max_position_embeddings", self.max_source_length)
        if not 8 <= self.max_source_length <= positions:
            raise ValueError(f"max_source_length must be between 8 and the encoder's limit, {positions}")
        if self.max_draft_length < 1:
            raise ValueError("max_draft_length must be 1 or more")
        if not 0 <= self.generation_loss_weight <= 1:
            raise ValueError("generation_loss_weight must be between 0 and 1")


@strict
class DrlChatConfig(Bert2TransConfig):
    """Settings of a DRL-Chat model. They are those of `Bert2TransConfig`, with the defaults of this paper.

    `history_turns` is the message with its left context, so 1 gives the paper's baseline. The next piece always depends
    on the decoder's state. With `use_copy`, it also depends on the attended state.
    """

    model_type = "drlchat"

    history_mode: str = "sep"
    history_turns: int = 3
    use_copy: bool = False
    output_reads_state: bool = True


def decoder_like(encoder: PreTrainedConfig, num_hidden_layers: int = 2, **settings: Any) -> BertConfig:
    """Configure a decoder whose layers have the shape of the encoder's."""
    return BertConfig(
        vocab_size=encoder.vocab_size,
        hidden_size=encoder.hidden_size,
        num_attention_heads=encoder.num_attention_heads,
        intermediate_size=getattr(encoder, "intermediate_size", 4 * encoder.hidden_size),
        num_hidden_layers=num_hidden_layers,
        pad_token_id=encoder.pad_token_id,
        is_decoder=True,
        add_cross_attention=True,
        **settings,
    )

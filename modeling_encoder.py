"""The encoder of BERT2Trans and DRL-Chat. Equation numbers are those of the first's paper."""

from dataclasses import dataclass

import torch
from torch import nn
from transformers import AutoModel
from transformers.modeling_outputs import BaseModelOutput

from .configuration import Bert2TransConfig

SOURCE_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "role_ids")


@dataclass
class SourceOutput(BaseModelOutput):
    """The encoder's output. `source_ids` is here because `generate()` does not pass `input_ids` to decoder steps.

    `deliberate` appends a draft to the states and ids, and sets `source_mask` to what the second pass attends to.
    """

    source_ids: torch.Tensor | None = None
    source_mask: torch.Tensor | None = None
    draft_ids: torch.Tensor | None = None


class SourceEncoder(nn.Module):
    """A BERT-like encoder over passage and history (eq. 1-2)."""

    main_input_name = "input_ids"

    def __init__(self, config: Bert2TransConfig) -> None:
        super().__init__()
        self.backbone = AutoModel.from_config(config.encoder)
        self.backbone.pooler = None  # nothing reads it
        size = self.backbone.get_input_embeddings().embedding_dim
        # RoBERTa, DistilBERT and others have no second segment of their own.
        self.segments = None if getattr(config.encoder, "type_vocab_size", 0) >= 2 else nn.Embedding(2, size)
        # The roles: none, the answer's place in the passage, the answer, then each turn from the newest back.
        self.roles = nn.Embedding(3 + config.history_turns, size) if config.history_mode == "roles" else None

    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        role_ids: torch.Tensor | None = None,
        inputs_embeds: torch.Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool = True,  # generate() always passes True
    ) -> SourceOutput:
        embeddings = self.backbone.get_input_embeddings()(input_ids) if inputs_embeds is None else inputs_embeds
        if self.roles is not None:
            if role_ids is None:
                raise ValueError("this model needs `role_ids`: pass it everything that its processor returns")
            embeddings = embeddings + self.roles(role_ids)
        native_segments = {}
        if self.segments is None:
            native_segments["token_type_ids"] = token_type_ids
        elif token_type_ids is not None:
            embeddings = embeddings + self.segments(token_type_ids)
        encoded = self.backbone(
            inputs_embeds=embeddings,
            attention_mask=attention_mask,
            output_attentions=output_attentions,
            output_hidden_states=output_hidden_states,
            **native_segments,
        )
        return SourceOutput(
            last_hidden_state=encoded.last_hidden_state,
            hidden_states=encoded.hidden_states,
            attentions=encoded.attentions,
            source_ids=input_ids,
        )

"""BERT2Trans (Wang et al. 2020, doi 10.1007/s40747-020-00147-2). Equation numbers are the paper's.

Departures: the query of eq. 7 is projected first, and the losses of eq. 11-12 are negated so that they are minimised.
Role embeddings, the output shortlist and the three span heads are additions that `Bert2TransConfig` turns on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Self

import torch
from torch import nn
from transformers import AutoModel, BertModel, Cache, GenerationMixin, PreTrainedModel, initialization
from transformers.modeling_outputs import Seq2SeqLMOutput
from transformers.utils import can_return_tuple

from .configuration import Bert2TransConfig
from .modeling_deliberation import Drafter
from .modeling_encoder import SOURCE_INPUTS, SourceEncoder, SourceOutput
from .modeling_heads import IGNORE, CopyHead, NextPiece, SpanHead, answering_loss, binary_loss
from .rows import InputError
from .sharing import SharedWhole


@dataclass
class Bert2TransOutput(Seq2SeqLMOutput):
    """A `Seq2SeqLMOutput` whose `logits` are log-probabilities. Losses are summed over a row and averaged over rows.

    Attributes:
        generation_loss: Eq. 12.
        draft_loss: The same for the first pass of deliberation.
        boundary_loss: Eq. 11.
        selection_loss: Binary cross-entropy of the answer selection head.
        answering_loss: Cross-entropy of the answering head.
        reviewing_loss: Binary cross-entropy of the reviewing head.
        label_log_probs: `(batch, steps)`, the log-probability of each label, and 0 at padding.
        boundary_logits: `(batch, source, 2)`, eq. 3 before the softmax.
        copy_attention: `(batch, steps, source)`, W of eq. 7, with a draft's pieces after the source's. Returned with
            `output_attentions`.
        copy_gate: `(batch, steps)`, 1 - P_gen of eq. 9. Returned with `output_attentions`.
        draft_ids: `(batch, draft)`, what the first pass of deliberation wrote.
    """

    generation_loss: torch.Tensor | None = None
    draft_loss: torch.Tensor | None = None
    boundary_loss: torch.Tensor | None = None
    selection_loss: torch.Tensor | None = None
    answering_loss: torch.Tensor | None = None
    reviewing_loss: torch.Tensor | None = None
    label_log_probs: torch.Tensor | None = None
    boundary_logits: torch.Tensor | None = None
    copy_attention: torch.Tensor | None = None
    copy_gate: torch.Tensor | None = None
    draft_ids: torch.Tensor | None = None


class Bert2TransModel(SharedWhole, PreTrainedModel, GenerationMixin):
    """Writes the next turn from a passage and a history. Its inputs come from `NextTurnProcessor`."""

    config: Bert2TransConfig
    base_model_prefix = "bert2trans"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    _supports_sdpa = True

    def __init__(self, config: Bert2TransConfig) -> None:
        super().__init__(config)
        if config.answers_questions and not config.max_answer_length:
            raise InputError("answers_questions needs max_answer_length")
        self.encoder = SourceEncoder(config)
        words = self.get_input_embeddings()
        hidden_size, embedding_size = config.decoder.hidden_size, words.embedding_dim

        self.decoder = BertModel(config.decoder, add_pooling_layer=False)  # eq. 4-6
        self.decoder.set_input_embeddings(nn.Embedding(words.num_embeddings, embedding_size, words.padding_idx))
        # ELECTRA's and ALBERT's word embeddings are narrower than their layers.
        self.widen = nn.Identity() if embedding_size == hidden_size else nn.Linear(embedding_size, hidden_size)
        words_name = next(name for name, module in self.named_modules() if module is words)
        self._tied_weights_keys = {"decoder.embeddings.word_embeddings.weight": f"{words_name}.weight"}

        self.drafter = Drafter(config) if config.deliberation else None

        outputs = config.shortlist_size or words.num_embeddings
        self.copy_head = CopyHead(hidden_size, embedding_size, outputs, config.use_copy, self.output_reads())
        self.boundary_head = nn.Linear(hidden_size, 2, bias=False) if config.history_mode == "detect" else None
        span_head = partial(SpanHead, hidden_size, config.max_answer_length or 0)
        self.span_head = span_head() if config.max_answer_length else None
        self.answer_head = span_head() if config.answers_questions else None
        self.review_head = span_head(prior=0.0) if config.answers_questions and config.reviews_questions else None
        self.post_init()

    def output_reads(self) -> list[str]:
        """What eq. 8 reads: the attended state of eq. 7 and, if the config says so, the decoder's own."""
        return ["attended", "state"] if self.config.output_reads_state else ["attended"]

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, CopyHead):
            ids = torch.arange(len(module.shortlist))
            if self.config.shortlist_size:
                ids.fill_(self.config.pad_token_id)  # empty places, which `extend_shortlist` fills
            initialization.copy_(module.shortlist, ids)

    @classmethod
    def from_encoder_pretrained(cls, name: str, config: Bert2TransConfig, warm_start_decoder: bool = True) -> Self:
        """Start a model from the pretrained encoder `name`, which `config.encoder` describes.

        With `warm_start_decoder`, the decoder starts as the encoder's first layers, as far as those are laid out like
        BERT's, and its cross-attention as their self-attention.
        """
        model = cls(config)
        pretrained = AutoModel.from_pretrained(name, dtype=model.dtype).state_dict()
        model.encoder.backbone.load_state_dict({key: pretrained[key] for key in model.encoder.backbone.state_dict()})
        with torch.no_grad():
            if warm_start_decoder:
                drafting = model.drafter.decoder.named_parameters() if model.drafter else ()
                for key, weight in chain(model.decoder.named_parameters(), drafting):
                    twin = pretrained.get(key.replace("crossattention", "attention"))
                    if twin is not None and twin.shape == weight.shape:
                        weight.copy_(twin)
            model.copy_head.output.weight.copy_(model.get_input_embeddings()(model.copy_head.shortlist))
        return model

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.backbone.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.encoder.backbone.set_input_embeddings(value)
        self.decoder.set_input_embeddings(value)

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        words = super().resize_token_embeddings(*args, **kwargs)
        self.config.encoder.vocab_size = self.config.decoder.vocab_size = words.num_embeddings
        if self.config.shortlist_size is None:
            head = self.copy_head
            self.set_outputs(head.shortlist < words.num_embeddings, range(len(head.shortlist), words.num_embeddings))
        return words

    @torch.no_grad()
    def set_outputs(self, keep: torch.Tensor, new: Sequence[int]) -> None:
        """Keep the marked rows of the output layer, and add rows for `new` pieces, started from their embeddings."""
        head = self.copy_head
        ids = head.shortlist.new_tensor(new)
        head.set_shortlist(
            torch.cat([head.shortlist[keep], ids]),
            torch.cat([head.output.weight[keep], self.get_input_embeddings()(ids)]),
            torch.cat([head.output.bias[keep], head.output.bias.min().expand(len(ids))]),
        )

    def extend_shortlist(self, pieces: Sequence[int]) -> None:
        """Let the model generate `pieces`, given most useful first. Call it before making an optimizer.

        A new model takes the first `config.shortlist_size` of them. A trained one keeps what it has and adds them all.
        """
        if self.config.shortlist_size is None:
            return
        filled = self.copy_head.shortlist != self.config.pad_token_id
        known = {self.config.pad_token_id, *self.copy_head.shortlist.tolist()}
        new = [piece for piece in dict.fromkeys(pieces) if piece not in known]
        self.set_outputs(filled, new if filled.any() else new[: self.config.shortlist_size])
        self.config.shortlist_size = len(self.copy_head.shortlist)

    def prepare_decoder_input_ids_from_labels(self, labels: torch.Tensor) -> torch.Tensor:
        shifted = nn.functional.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORE, self.config.pad_token_id)

    def score_spans(self, encoder_outputs: SourceOutput | None = None, **inputs: torch.Tensor) -> torch.Tensor:
        """The probability that a person would ask about each span, laid out as in `SpanHead`."""
        if self.span_head is None:
            raise ValueError("this model has no answer selection head: train it with `max_answer_length` set")
        return self.span_head((encoder_outputs or self.encoder(**inputs)).last_hidden_state).sigmoid()

    def score_answers(self, encoder_outputs: SourceOutput | None = None, **inputs: torch.Tensor) -> torch.Tensor:
        """Logits that each span answers the question, laid out as in `SpanHead`. `[CLS]` stands for no answer."""
        if self.answer_head is None:
            raise ValueError("this model has no answering head: train it with `answers_questions` set")
        return self.answer_head((encoder_outputs or self.encoder(**inputs)).last_hidden_state)

    def decode(
        self,
        words: torch.Tensor,
        source: torch.Tensor,
        source_ids: torch.Tensor,
        source_mask: torch.Tensor,
        decoder: BertModel | None = None,
        **kwargs: Any,
    ) -> tuple[NextPiece, Any]:
        """The distribution of the piece after each of `words`, and the output of the decoder, which takes `kwargs`."""
        kwargs.setdefault("encoder_attention_mask", source_mask)
        decoded = (decoder or self.decoder)(inputs_embeds=self.widen(words), encoder_hidden_states=source, **kwargs)
        return self.copy_head(decoded.last_hidden_state, source, source_ids, source_mask), decoded

    def first_pass(self, source: SourceOutput, mask: torch.Tensor, ids: torch.Tensor, **kwargs: Any) -> Any:
        """`decode` by the drafter, over the history."""
        assert self.drafter is not None
        _, history_mask = self.drafter.split(source["source_ids"], mask)
        states, words = source.last_hidden_state, self.get_input_embeddings()(ids)
        return self.decode(words, states, source["source_ids"], history_mask, self.drafter.decoder, **kwargs)

    def deliberate(self, source: SourceOutput, attention_mask: torch.Tensor | None = None) -> SourceOutput:
        """What the decoder attends to: the source or, with deliberation, the passage and a draft.

        The draft is written freely, in training and scoring too. One that followed the labels would give them away.
        """
        if self.drafter is None or source.draft_ids is not None:
            return source
        ids = source["source_ids"]
        mask = torch.ones_like(ids) if attention_mask is None else attention_mask
        first_pass = partial(self.first_pass, source, mask)
        draft = self.drafter(first_pass, torch.full_like(ids[:, :1], self.config.decoder_start_token_id))
        states = first_pass(draft, use_cache=False)[1].last_hidden_state
        return SourceOutput(
            last_hidden_state=torch.cat([source.last_hidden_state, states], dim=1),
            source_ids=torch.cat([ids, draft], dim=1),
            source_mask=torch.cat([self.drafter.split(ids, mask)[0], draft != self.config.pad_token_id], dim=1),
            draft_ids=draft,
        )

    @torch.no_grad()
    def generate(self, inputs: torch.Tensor | None = None, *args: Any, **kwargs: Any) -> Any:
        """The library's `generate()`. With deliberation, it first drafts once for all beams and steps."""
        if self.drafter is not None:
            given = {name: kwargs.get(name) for name in SOURCE_INPUTS} | (
                {} if inputs is None else {"input_ids": inputs}
            )
            source = kwargs.get("encoder_outputs") or self.encoder(**given)
            kwargs["encoder_outputs"] = self.deliberate(source, given["attention_mask"])
        return super().generate(inputs, *args, **kwargs)

    @can_return_tuple
    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        role_ids: torch.Tensor | None = None,
        decoder_input_ids: torch.Tensor | None = None,
        decoder_attention_mask: torch.Tensor | None = None,
        encoder_outputs: SourceOutput | None = None,
        cache: Cache | None = None,
        labels: torch.Tensor | None = None,
        boundary_labels: torch.Tensor | None = None,
        span_labels: torch.Tensor | None = None,
        answer_labels: torch.Tensor | None = None,
        use_cache: bool | None = None,
        skip_logits: bool = False,
        label_temperature: float = 1.0,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        review_labels: torch.Tensor | None = None,
    ) -> Bert2TransOutput:
        """Run the encoder, unless `encoder_outputs` is given, then the decoder and the heads.

        Args:
            labels: `(batch, steps)`, the target's pieces and the end piece.
            boundary_labels: `(batch, source)`, 1 where a turn begins and 0 elsewhere in the history.
            span_labels: `(batch, source, max_answer_length)`, 1 for a span that was asked about and 0 for the others.
            answer_labels: The same shape, 1 for the span that answers the question and 0 for the other candidates.
            review_labels: The same shape, with one label, at the answer: 1 if the question is fit to use, else 0.
            skip_logits: Leave out what the loss does not need: `logits`, and the decoding of rows that have no labels.
                The decoder's states and attention then lack those rows.
            label_temperature: Score `labels` under the distribution that sampling at this temperature has.

        Labels of -100 are ignored. Only the losses read labels; the encoder never does.
        """
        flags = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
        if encoder_outputs is None:
            encoder_outputs = self.encoder(input_ids, attention_mask, token_type_ids, role_ids, **flags)
        source = encoder_outputs.last_hidden_state
        if attention_mask is None:
            attention_mask = torch.ones_like(encoder_outputs["source_ids"])
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("pass `labels` or `decoder_input_ids`, or call `generate()`")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)

        writes: torch.Tensor | slice = slice(None)
        if skip_logits and labels is not None:
            writes = (labels != IGNORE).any(1)
            writes[0] = True  # every process must use the decoder's weights in every step
        memory = self.deliberate(encoder_outputs, attention_mask)
        next_piece, decoded = self.decode(
            self.decoder.get_input_embeddings()(decoder_input_ids[writes]),
            memory.last_hidden_state[writes],
            memory["source_ids"][writes],
            memory.get("source_mask", attention_mask)[writes],
            attention_mask=None if decoder_attention_mask is None else decoder_attention_mask[writes],
            cache=cache,
            use_cache=labels is None if use_cache is None else use_cache,
            **flags,
        )
        boundary_logits = None if self.boundary_head is None else self.boundary_head(source).float()  # eq. 3

        rows = len(source)
        losses: dict[str, torch.Tensor] = {}
        label_log_probs = None
        if labels is not None:
            label_log_probs = next_piece.probs.new_zeros(labels.shape)
            label_log_probs[writes] = next_piece.log_probs_of(labels[writes], label_temperature)
            label_log_probs = label_log_probs.masked_fill(labels == IGNORE, 0)
            losses["generation_loss"] = -label_log_probs.sum() / rows  # eq. 12
        if labels is not None and memory is not encoder_outputs:
            drafted, _ = self.first_pass(encoder_outputs, attention_mask, decoder_input_ids, use_cache=False)
            losses["draft_loss"] = -drafted.log_probs_of(labels)[labels != IGNORE].sum() / rows
        if boundary_labels is not None and boundary_logits is not None:
            total = nn.functional.cross_entropy(boundary_logits.mT, boundary_labels, reduction="sum")
            losses["boundary_loss"] = total / rows  # eq. 11
        for name, loss, head, targets in (
            ("selection_loss", binary_loss, self.span_head, span_labels),
            ("answering_loss", answering_loss, self.answer_head, answer_labels),
            ("reviewing_loss", binary_loss, self.review_head, review_labels),
        ):
            if head is not None and targets is not None:
                scored = (targets != IGNORE).flatten(1).any(1)  # the other rows of the batch are for other tasks
                losses[name] = loss(head(source[scored]), targets[scored]) / rows

        return Bert2TransOutput(
            loss=self.joint_loss(losses),
            logits=None if skip_logits else next_piece.log_probs(self.config.decoder.vocab_size),
            cache=decoded.cache,
            decoder_hidden_states=decoded.hidden_states,
            decoder_attentions=decoded.attentions,
            cross_attentions=decoded.cross_attentions,
            encoder_last_hidden_state=source,
            encoder_hidden_states=encoder_outputs.hidden_states,
            encoder_attentions=encoder_outputs.attentions,
            label_log_probs=label_log_probs,
            boundary_logits=boundary_logits,
            copy_attention=next_piece.copy_attention if output_attentions else None,
            copy_gate=next_piece.copy_gate(len(self.copy_head.shortlist)) if output_attentions else None,
            draft_ids=memory.draft_ids,
            **losses,
        )

    def joint_loss(self, losses: dict[str, torch.Tensor]) -> torch.Tensor | None:
        """Eq. 13, plus the losses of the draft and the span heads."""
        share = self.config.generation_loss_weight if "boundary_loss" in losses else 1
        weights = {
            "generation_loss": share,
            "draft_loss": share,
            "boundary_loss": 1 - share,
            "selection_loss": self.config.selection_loss_weight,
            "answering_loss": self.config.answering_loss_weight,
            "reviewing_loss": self.config.reviewing_loss_weight,
        }
        return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum() if losses else None

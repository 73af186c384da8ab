"""The joint trainer: generation, turn boundaries and answer selection in one run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments

from ..locating import asked_spans
from ..modeling_bert2trans import Bert2TransModel
from ..modeling_heads import producible
from ..processing import Features, NextTurnProcessor
from ..rows import Row
from . import cpu
from .sampling import SimilarLengthSampler

LOSSES = ("generation_loss", "boundary_loss", "selection_loss")


@dataclass
class JointTrainingArguments(Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments` with a learning rate for the encoder and defaults that suit this trainer."""

    encoder_learning_rate: float | None = field(
        default=None, metadata={"help": "Learning rate of the pretrained encoder. Default: learning_rate."}
    )
    bf16: bool | None = field(default=None, metadata={"help": "Mixed precision. Default: where the hardware has it."})
    remove_unused_columns: bool = False

    def __post_init__(self) -> None:
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        if self.bf16 is None:
            has_cuda_bf16 = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
            self.bf16 = not self.fp16 and (cpu.has_fast_bf16() if self.use_cpu else has_cuda_bf16)
        super().__post_init__()


def encode_rows(processor: NextTurnProcessor, rows: Sequence[Row], selection: bool = True) -> list[Features]:
    """An example for each row and, if the model selects answers, for each chunk of their passages."""
    examples = [processor.encode(row) for row in rows]
    if selection and processor.max_answer_length:
        for passage, spans in asked_spans(rows).items():
            examples += processor.encode_selection(passage, spans)
    return examples


def rank_target_pieces(examples: Iterable[Features], processor: NextTurnProcessor) -> list[int]:
    """The targets' pieces: first those that most often cannot be copied, then the commonest."""
    uncopyable: Counter[int] = Counter()
    total: Counter[int] = Counter()
    for example in examples:
        pieces = set(example["labels"].tolist()) - processor.unspoken
        total.update(pieces)
        uncopyable.update(pieces.difference(example["input_ids"].tolist()))
    ranked = sorted(total, key=lambda piece: (-uncopyable[piece], -total[piece], piece))
    return [processor.tokenizer.sep_token_id, *ranked]


class JointTrainer(Seq2SeqTrainer):
    """Trains a `Bert2TransModel` on rows, and logs each of its losses by name.

    Datasets are sequences of rows, such as a `datasets.Dataset`. The trainer encodes them with `processing_class`, adds
    the targets' pieces to the model's shortlist, and batches examples of similar length.
    """

    def __init__(
        self,
        model: Bert2TransModel,
        args: JointTrainingArguments,
        processing_class: NextTurnProcessor,
        train_dataset: Iterable[Row] | None = None,
        eval_dataset: Iterable[Row] | None = None,
        **kwargs: Any,
    ) -> None:
        examples = None
        if train_dataset is not None:
            rows = list(train_dataset)
            examples = encode_rows(processing_class, rows)
            model.extend_shortlist(rank_target_pieces(examples, processing_class))
            processing_class.learn_casing(dict.fromkeys(row.get("passage") or row["target"] for row in rows))
        if args.use_cpu:
            cpu.tune_model(model, bool(args.bf16))
        super().__init__(
            model=model,
            args=args,
            processing_class=processing_class,
            data_collator=processing_class.collate,
            train_dataset=examples,
            eval_dataset=eval_dataset,
            **kwargs,
        )
        self.label_names = ["labels"]
        # Sums since the last log, by whether the model was training.
        self.totals: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}

    def get_train_dataloader(self) -> DataLoader:
        sampler = SimilarLengthSampler(
            [len(example["input_ids"]) for example in self.train_dataset],
            self.args.train_batch_size * self.args.world_size,
            self.args.seed if self.args.data_seed is None else self.args.data_seed,
        )
        loader = DataLoader(
            self.train_dataset,
            self.args.train_batch_size,
            sampler=sampler,
            collate_fn=self.data_collator,
            drop_last=self.args.dataloader_drop_last,
            num_workers=self.args.dataloader_num_workers,
            generator=torch.Generator(),  # or each epoch would draw from the generator that dropout uses
        )
        return self.accelerator.prepare(loader)

    def get_eval_dataloader(self, eval_dataset: Iterable[Row] | None = None) -> DataLoader:
        rows = list(self.eval_dataset if eval_dataset is None else eval_dataset)
        # Predictions must line up with the rows, so selection examples join only where none are kept.
        selection = self.compute_metrics is None
        return super().get_eval_dataloader(encode_rows(self.processing_class, rows, selection))

    def get_test_dataloader(self, test_dataset: Iterable[Row]) -> DataLoader:
        return super().get_test_dataloader(encode_rows(self.processing_class, list(test_dataset), selection=False))

    def create_optimizer(self, model: torch.nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.model))
            groups = defaultdict(list)
            for name, weight in self.model.named_parameters():
                if weight.requires_grad:
                    rate = self.args.encoder_learning_rate if name.startswith("encoder.backbone.") else None
                    groups[self.args.learning_rate if rate is None else rate, name in decayed].append(weight)
            optimizer_class, settings = self.get_optimizer_cls_and_kwargs(self.args, self.model)
            self.optimizer: torch.optim.Optimizer = optimizer_class(
                [
                    {"params": weights, "lr": rate, "weight_decay": self.args.weight_decay * decays}
                    for (rate, decays), weights in groups.items()
                ],
                **settings,
            )
        return self.optimizer

    def compute_loss(
        self, model: torch.nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        outputs = model(**inputs, skip_logits=model.training or self.compute_metrics is None)
        rows = len(inputs["input_ids"])
        log_probs = outputs.label_log_probs.detach()[producible(outputs.label_log_probs, inputs["labels"])]
        self.totals[model.training].update(
            {name: outputs[name].item() * rows for name in LOSSES if name in outputs},
            rows=rows,
            pieces=len(log_probs),
            log_probability=log_probs.sum().item(),
        )
        return (outputs.loss, {"logits": outputs.logits}) if return_outputs else outputs.loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        training = "eval_runtime" not in logs
        if totals := self.totals[training]:
            names = ("rows", "pieces", "log_probability", *LOSSES)
            sums = torch.tensor([float(totals[name]) for name in names], device=self.args.device)
            rows, pieces, log_probability, *losses = self.accelerator.reduce(sums, "sum").tolist()
            prefix = "" if training else "eval_"
            logs |= {prefix + name: loss / rows for name, loss in zip(LOSSES, losses, strict=True) if loss}
            logs[prefix + "perplexity"] = math.exp(-log_probability / max(pieces, 1))
            totals.clear()
        super().log(logs, start_time)

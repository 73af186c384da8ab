"""The joint trainer: generation, turn boundaries, answer selection and answering in one run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from ..chunking import Features
from ..datasets_scripts.records import all_rows
from ..modeling_bert2trans import Bert2TransModel
from ..processing import NextTurnProcessor
from ..rows import InputError, Row, check_rows
from . import cpu
from .arguments import choose_hardware, option
from .examples import TASKS, mix_tasks, rank_target_pieces, task_examples
from .losses import LossTotals
from .sampling import SimilarLengthSampler


@dataclass
class JointTrainingArguments(Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments` with a learning rate for the encoder and defaults that suit this trainer."""

    encoder_learning_rate: float | None = option(
        None, "Learning rate of the pretrained encoder. Default: learning_rate."
    )
    group_by_target_length: bool = option(
        False,
        "Batch targets of similar length too, which is quicker where they vary much. Raise max_grad_norm with it: "
        "clipping every step would make short turns count for more than long ones.",
    )
    extend_shortlist: bool = option(True, "Let the model generate the targets' pieces. A new model needs it.")
    task_shares: list[float] = field(
        default_factory=lambda: [1.0] * len(TASKS),
        metadata={"help": f"The share of each task's examples to train on: {', '.join(TASKS)}."},
    )
    bf16: bool | None = field(default=None, metadata={"help": "Mixed precision. Default: where the hardware has it."})
    remove_unused_columns: bool = False
    predict_with_generate: bool = True

    def __post_init__(self) -> None:
        for name in ("label_smoothing_factor", "train_sampling_strategy", "predict_with_generate"):
            if getattr(self, name) != getattr(JointTrainingArguments, name):
                raise ValueError(f"{name} cannot be changed for this trainer")
        shares = self.task_shares
        if len(shares) != len(TASKS) or min(shares) < 0 or not 0 < max(shares) <= 1:
            raise ValueError(f"task_shares must be a share from 0 to 1 for each of {', '.join(TASKS)}, not all 0")
        choose_hardware(self)
        super().__post_init__()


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
        if not isinstance(args, JointTrainingArguments):
            raise TypeError("`args` must be JointTrainingArguments")
        examples = None
        if train_dataset is not None:
            rows = all_rows(train_dataset)
            check_rows(rows, ["target"])
            tasks = task_examples(processing_class, rows, model.config.answers_questions)
            examples = mix_tasks(tasks, args.task_shares, args.seed)
            if not examples:
                raise InputError("there is nothing to train on: no rows, or none that task_shares keeps")
            if limit := model.generation_config.max_new_tokens:  # let it write turns as long as nearly any target
                lengths = [len(example["labels"]) for example in tasks["generation"]]
                model.generation_config.max_new_tokens = max(limit, int(np.quantile(lengths, 0.99)))
            if args.extend_shortlist:
                model.extend_shortlist(rank_target_pieces(tasks["generation"], processing_class))
            elif (model.copy_head.shortlist == model.config.pad_token_id).all():
                raise InputError("a new model has no shortlist yet, so it needs extend_shortlist")
            processing_class.learn_casing(rows)
        if args.use_cpu:
            cpu.tune_model(model, bool(args.bf16))
        super().__init__(
            model=model,
            args=args,
            processing_class=processing_class,
            data_collator=kwargs.pop(
                "data_collator", partial(processing_class.collate, pad_to_multiple_of=cpu.LENGTH_STEP)
            ),
            train_dataset=examples,
            eval_dataset=eval_dataset,
            **kwargs,
        )
        self.label_names = ["labels"]
        self.training_losses, self.evaluation_losses = LossTotals(), LossTotals()

    def get_train_dataloader(self) -> DataLoader:
        sampler = SimilarLengthSampler(
            [len(example["input_ids"]) for example in self.train_dataset],
            self.args.train_batch_size * self.args.world_size,
            self.args.seed if self.args.data_seed is None else self.args.data_seed,
            [len(example["labels"]) for example in self.train_dataset if self.args.group_by_target_length],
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

    def get_eval_dataloader(self, eval_dataset: Iterable[Row] | str | None = None) -> DataLoader:
        if isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset[eval_dataset]
        rows = all_rows(self.eval_dataset if eval_dataset is None else eval_dataset)
        if self.compute_metrics is not None:  # predictions must line up with the rows
            return super().get_eval_dataloader(self.encode_rows(rows))
        check_rows(rows)
        tasks = task_examples(self.processing_class, rows, self.model.config.answers_questions)
        return super().get_eval_dataloader(list(chain(*tasks.values())))

    def get_test_dataloader(self, test_dataset: Iterable[Row]) -> DataLoader:
        return super().get_test_dataloader(self.encode_rows(list(test_dataset)))

    def encode_rows(self, rows: list[Row]) -> list[Features]:
        check_rows(rows)
        return [self.processing_class.encode(row) for row in rows]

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
        outputs = model(**inputs, skip_logits=True)
        (self.training_losses if model.training else self.evaluation_losses).add(inputs, outputs)
        return (outputs.loss, {}) if return_outputs else outputs.loss

    def prediction_step(
        self, model: torch.nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, **kwargs: Any
    ) -> tuple[Any, Any, Any]:
        """The loss where there are labels, and generated ids unless only the loss is wanted."""
        loss = super().prediction_step(model, inputs, True)[0] if "labels" in inputs else None
        if prediction_loss_only:
            return loss, None, None
        source = {name: inputs[name] for name in self.processing_class.model_input_names}
        return loss, super().prediction_step(model, source, False, **kwargs)[1], inputs.get("labels")

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> EvalLoopOutput:
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        means = self.evaluation_losses.pop_means(self.accelerator)
        output.metrics.update({f"{metric_key_prefix}_{name}": mean for name, mean in means.items()})
        return output

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs or "train_loss" in logs:
            logs |= self.training_losses.pop_means(self.accelerator)
        super().log(logs, start_time)

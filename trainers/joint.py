"""The joint trainer: generation, turn boundaries, answer selection and answering in one run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import EarlyStoppingCallback, Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from ..chunking import Features
from ..datasets_scripts.records import all_rows
from ..modeling_bert2trans import Bert2TransModel
from ..modeling_heads import IGNORE
from ..processing import NextTurnProcessor
from ..rows import InputError, Row, check_rows
from . import cpu
from .arguments import complete, option
from .examples import NO_TARGET, TASKS, mix_tasks, rank_target_pieces, task_examples
from .losses import NAMES, LossTotals, count_examples
from .publishing import PublishingTrainer, task_taught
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
    early_stopping_patience: int | None = option(
        None, "Stop after this many validations with no better loss, and keep the best model. It saves at each."
    )
    hub_strategy: str = "end"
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
        if self.early_stopping_patience:
            if self.eval_strategy == "no":
                raise ValueError("early_stopping_patience needs an eval_strategy")
            self.load_best_model_at_end = self.restore_callback_states_from_checkpoint = True
            self.save_strategy = self.eval_strategy
            self.save_steps = self.eval_steps or self.logging_steps
        complete(self)
        super().__post_init__()


class JointTrainer(PublishingTrainer, Seq2SeqTrainer):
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
            tasks = task_examples(processing_class, rows, model.config)
            examples = mix_tasks(tasks, args.task_shares, args.seed)
            if not examples:
                raise InputError("there is nothing to train on: no rows, or none that task_shares keeps")
            written = [example for example in chain(*tasks.values()) if example["labels"][0] != IGNORE]
            if written and (limit := model.generation_config.max_new_tokens):  # enough for nearly any target
                lengths = [len(example["labels"]) for example in written]
                model.generation_config.max_new_tokens = max(limit, int(np.quantile(lengths, 0.99)))
            if args.extend_shortlist:
                model.extend_shortlist(rank_target_pieces(written, processing_class))
            elif (model.copy_head.shortlist == model.config.pad_token_id).all():
                raise InputError("a new model has no shortlist yet, so it needs extend_shortlist")
            processing_class.learn_casing([row for row in rows if row.get("is_fit") is not False])
            self.task = task_taught(model, rows)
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
        if args.early_stopping_patience:
            self.add_callback(EarlyStoppingCallback(args.early_stopping_patience))
        self.label_names = ["labels"]
        self.loss_is_scaled_for_ga = True
        self.training_losses, self.evaluation_losses = LossTotals(), LossTotals()

    def get_train_dataloader(self) -> DataLoader:
        """The order does not depend on how a step's examples are divided between processes and accumulated batches."""
        across = self.args.train_batch_size * self.args.world_size
        sampler = SimilarLengthSampler(
            [len(example["input_ids"]) for example in self.train_dataset],
            across * self.args.gradient_accumulation_steps,
            self.args.seed if self.args.data_seed is None else self.args.data_seed,
            [len(example["labels"]) for example in self.train_dataset if self.args.group_by_target_length],
            # Accelerate would even the processes' last batches out with examples that the epoch has had.
            pad_to=across if self.args.world_size > 1 and not self.args.dataloader_drop_last else 1,
        )
        examples: Any = [*self.train_dataset, self.processing_class.assemble([], [], [], []) | NO_TARGET]
        loader = DataLoader(
            examples,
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
        tasks = task_examples(self.processing_class, rows, self.model.config)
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

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        """A step's batches, and the number of its examples in all processes."""
        batches = list(islice(epoch_iterator, num_batches))
        return batches, self.accelerator.reduce(torch.tensor(sum(map(count_examples, batches)), device=device), "sum")

    def compute_loss(
        self,
        model: torch.nn.Module,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: torch.Tensor | None = None,
    ) -> Any:
        """In training, the batch's part of the mean over the step's examples."""
        outputs = model(**inputs, skip_logits=True)
        loss = outputs.loss
        if model.training and num_items_in_batch is not None:
            self.training_losses.add(inputs, outputs)
            loss = loss * (len(inputs["labels"]) * self.args.world_size / num_items_in_batch.clamp(min=1))
        elif self.count_unrepeated(inputs):
            self.evaluation_losses.add(inputs, outputs)
        return (loss, {}) if return_outputs else loss

    def count_unrepeated(self, inputs: dict[str, Any]) -> int:
        """Accelerate fills the processes' last batches of an evaluation with examples that it has had."""
        state, size = self.accelerator.gradient_state, len(inputs["input_ids"])
        if not (state.end_of_dataloader and state.remainder > 0):
            return size
        return min(size, max(0, state.remainder - self.args.process_index * self.args.eval_batch_size))

    def prediction_step(
        self, model: torch.nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, **kwargs: Any
    ) -> tuple[Any, Any, Any]:
        """The loss where there are labels, and generated ids unless only the loss is wanted."""
        self.gather_function = self.accelerator.gather_for_metrics  # Seq2SeqTrainer's keeps the repeated examples
        unrepeated = {name: values[: max(1, self.count_unrepeated(inputs))] for name, values in inputs.items()}
        loss = super().prediction_step(model, unrepeated, True)[0] if "labels" in inputs else None
        if prediction_loss_only:
            return loss, None, None
        source = {name: inputs[name] for name in self.processing_class.model_input_names}
        return loss, super().prediction_step(model, source, False, **kwargs)[1], inputs.get("labels")

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> EvalLoopOutput:
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        means = self.evaluation_losses.pop_means(self.accelerator)
        output.metrics.update({f"{metric_key_prefix}_{name}": mean for name, mean in means.items()})
        return output

    def describe_run(self) -> tuple[str, dict[str, float], str]:
        """The results are the last validation's, or the best one's if its model was kept."""
        method = f"It was trained by likelihood on {len(self.train_dataset):,} examples."
        logs = self.state.log_history
        if validations := [log for log in logs if "eval_loss" in log]:
            step = self.state.best_global_step if self.args.load_best_model_at_end else self.state.global_step
            for log in validations[::-1]:
                if log["step"] == step:
                    return method, {name: log[f"eval_{name}"] for name in NAMES if f"eval_{name}" in log}, "validation"
        last: dict[str, float] = next((log for log in logs[::-1] if "perplexity" in log), {})
        return method, {name: last[name] for name in NAMES if name in last}, "train"

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs or "train_loss" in logs:
            logs |= self.training_losses.pop_means(self.accelerator)
        super().log(logs, start_time)

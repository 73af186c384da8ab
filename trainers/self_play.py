"""Reinforcement learning in self-play: the second stage of DRL-Chat's Algorithm 1, for any encoder-decoder."""

import copy
import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import PreTrainedModel, TrainingArguments

from ..datasets_scripts.records import all_rows
from ..modeling_bert2trans import Bert2TransModel
from ..modeling_heads import IGNORE, producible
from ..rows import InputError, Row, check_rows
from . import cpu
from .arguments import complete, option
from .publishing import PublishingTrainer
from .rewards import Rewards, checked_scores, name_rewards
from .speakers import Conversation, Replies, Speaker, speaker_for

LOGGED_CONVERSATIONS = 4


@dataclass
class SelfPlayArguments(TrainingArguments):
    """`TrainingArguments` for self-play. The batch size counts rows, each of which is played `rollouts` times."""

    turns: int = option(1, "The turns that are generated after each opening: the paper's k.")
    curriculum: float = option(0.5, "The share of the run over which k grows from 1 to `turns`. 0 turns that off.")
    discount: float = option(0.9, "The paper's gamma: a reward counts for this much less with each turn.")
    lead_in: int = option(0, "Greedy turns of self-play after each row. Each point on the way is one more opening.")
    rollouts: int = option(4, "Conversations from each opening.")
    leave_one_out: bool = option(True, "Subtract the mean return of the opening's other conversations.")
    kl_weight: float = option(0.02, "Penalty for each nat of KL divergence from the starting policy. 0 turns it off.")
    likelihood_weight: float = option(0.1, "Weight of the loss per piece on the rows' own targets. 0 turns it off.")
    temperature: float = option(1.0, "The policy's temperature, for sampling and scoring alike.")
    max_new_tokens: int = option(32, "Most pieces in a turn.")
    early_stopping_patience: int | None = option(None, "Stop after this many logs at full k with no higher reward.")
    hub_strategy: str = "end"
    bf16: bool | None = field(default=None, metadata={"help": "Mixed precision. Default: where the hardware has it."})
    remove_unused_columns: bool = False
    logging_steps: float = 10
    save_steps: float = 50
    save_total_limit: int | None = 2

    def __post_init__(self) -> None:
        if min(self.turns, self.rollouts, self.max_new_tokens) < 1 or self.temperature <= 0:
            raise ValueError("turns, rollouts, max_new_tokens and temperature must be more than 0")
        if min(self.lead_in, self.kl_weight, self.likelihood_weight) < 0:
            raise ValueError("lead_in, kl_weight and likelihood_weight must be 0 or more")
        if not (0 <= self.curriculum <= 1 and 0 <= self.discount <= 1):
            raise ValueError("curriculum and discount must be between 0 and 1")
        if self.leave_one_out and self.rollouts < 2:
            raise ValueError("leave_one_out needs 2 or more rollouts; raise them, or set it to false")
        if self.eval_strategy != "no":
            raise ValueError("self-play has no validation pass: its log is already of fresh conversations")
        complete(self)
        super().__post_init__()


def advantages(rewards: torch.Tensor, discounts: torch.Tensor, leave_one_out: bool) -> torch.Tensor:
    """How much each turn's log-probability counts in the gradient (eq. 17). `rewards` is `(openings, rollouts, turns)`.

    A turn is credited with its own discounted reward and those after it (eq. 12), because it cannot cause the others.
    """
    returns = (rewards * discounts).flip(-1).cumsum(-1).flip(-1)
    if not leave_one_out:
        return returns
    return returns - (returns.sum(1, keepdim=True) - returns) / (rewards.shape[1] - 1)


def frozen_copy(model: PreTrainedModel) -> PreTrainedModel:
    return copy.deepcopy(model).eval().requires_grad_(False)


class SelfPlayTrainer(PublishingTrainer):
    """Lets two agents talk on from each row's `history`, and follows the gradient of the discounted reward (REINFORCE).

    Args:
        model: The policy: one of our models, or any `AutoModelForSeq2SeqLM`.
        processing_class: Its processor or tokenizer.
        train_dataset: Chat logs, or rows with a `history` and, for the likelihood term, a `target`.
        rewards: Callables or their names, which are weighted equally, or a mapping from each to its weight.
        partner: A frozen model and its processor, to take every second turn. By default the policy takes them all.
    """

    task = "chat"

    def __init__(
        self,
        model: PreTrainedModel,
        args: SelfPlayArguments,
        processing_class: Any,
        train_dataset: Iterable[Row],
        rewards: Rewards,
        partner: tuple[PreTrainedModel, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, SelfPlayArguments):
            raise TypeError("`args` must be SelfPlayArguments")
        self.rewards = name_rewards(rewards)
        rows = all_rows(train_dataset)
        check_rows(rows)
        if not all(row.get("history") for row in rows):
            raise InputError("every row needs a 'history' to talk on from")
        if partner and args.turns < 3 and args.lead_in < 2:
            warnings.warn("the policy never answers its partner; set turns to 3 or more", stacklevel=2)
        if args.use_cpu and isinstance(model, Bert2TransModel):
            cpu.tune_model(model, bool(args.bf16))
        # Copied before a resumed run loads its weights, so that it is always the starting policy.
        self.reference = frozen_copy(model).to(args.device) if args.kl_weight else None
        self.policy = speaker_for(model, processing_class)
        self.partner = partner and speaker_for(frozen_copy(partner[0]).to(args.device), partner[1])
        super().__init__(model, args, list, rows, processing_class=processing_class, **kwargs)
        self.model_accepts_loss_kwargs = False
        self.measured: dict[str, list[float]] = defaultdict(list)
        self.samples: list[dict[str, Conversation]] = []

    def current_turns(self) -> int:
        ramp = self.args.curriculum * self.state.max_steps
        return (
            min(self.args.turns, 1 + int((self.args.turns - 1) * self.state.global_step / ramp))
            if ramp
            else self.args.turns
        )

    def speaker_at(self, place: int) -> Speaker:
        return self.partner if self.partner and place % 2 else self.policy

    @torch.no_grad()
    def lead_in(self, histories: Sequence[Conversation]) -> list[Conversation]:
        """The histories, and where greedy self-play takes them. It falls into loops that sampling seldom meets."""
        openings = list(histories)
        for place in range(self.args.lead_in):
            with self.accelerator.autocast():
                texts = self.speaker_at(place).reply(histories, 0, self.args.max_new_tokens).texts
            histories = [[*turns, text] for turns, text in zip(histories, texts, strict=True)]
            if self.speaker_at(place + 1) is self.policy:
                openings += histories
        return openings

    def play(self, openings: Sequence[Conversation]) -> dict[int, tuple[Replies, torch.Tensor]]:
        """All conversations advance together. Returns the policy's turns and their rewards, by their place."""
        conversations, played = [list(turns) for turns in openings], {}
        for place in range(self.current_turns()):
            speaker = self.speaker_at(place)
            with self.accelerator.autocast():
                replies = speaker.reply(conversations, self.args.temperature, self.args.max_new_tokens)
            conversations = [[*turns, text] for turns, text in zip(conversations, replies.texts, strict=True)]
            if speaker is self.policy:
                played[place] = replies, self.score(conversations).to(self.args.device)
        pairs = list(zip(openings, conversations, strict=True))[:: -self.args.rollouts][:LOGGED_CONVERSATIONS]
        self.samples = [{"history": opening, "turns": turns[len(opening) :]} for opening, turns in pairs]
        return played

    @torch.no_grad()
    def score(self, conversations: Sequence[Conversation]) -> torch.Tensor:
        """Eq. 8."""
        total = torch.zeros(len(conversations))
        for name, (reward, weight) in self.rewards.items():
            values = checked_scores(name, reward, conversations)
            self.measured[f"reward/{name}"] += values
            total += weight * torch.tensor(values)
        self.measured["reward"] += total.tolist()
        return total

    def compute_loss(self, model: torch.nn.Module, inputs: list[Row], *unused: Any, **kwargs: Any) -> torch.Tensor:
        args = self.args
        model.eval()  # with dropout, a turn would be scored by another policy than the one that wrote it
        openings = self.lead_in([row["history"] for row in inputs])
        played = self.play([opening for opening in openings for _ in range(args.rollouts)])

        log_probs, rewards = [], []
        for replies, reward in played.values():
            scored, lengths = (replies.labels, args.temperature), (replies.labels != IGNORE).sum(1)
            log_prob = self.policy.log_probs(model, replies.inputs, *scored).sum(1)
            if self.reference is not None:
                with torch.no_grad(), self.accelerator.autocast():
                    read = self.policy.read(self.reference, replies.inputs)
                    divergence = log_prob - self.policy.log_probs(self.reference, read, *scored).sum(1)
                reward = reward - args.kl_weight * divergence
                self.measured["kl"] += divergence.tolist()
            self.measured["entropy"].append(-log_prob.sum().item() / lengths.sum().item())
            self.measured["length"] += lengths.tolist()
            log_probs.append(log_prob)
            rewards.append(reward)

        discounts = torch.tensor([args.discount**place for place in played], device=args.device)
        grouped = torch.stack(rewards, -1).unflatten(0, (len(openings), args.rollouts))
        credit = advantages(grouped, discounts, args.leave_one_out).flatten(0, 1)
        loss = -(credit * torch.stack(log_probs, -1)).sum(1).mean()

        if args.likelihood_weight and (rows := [row for row in inputs if row.get("target")]):
            batch = self.policy.encode([row["history"] for row in rows], [row["target"] for row in rows])
            labels = batch.pop("labels")
            with self.accelerator.autocast():
                batch = self.policy.read(self.model, batch)
            pieces = self.policy.log_probs(model, batch, labels, 1.0)
            self.measured["likelihood_loss"] += (-pieces[producible(pieces, labels)]).tolist()
            loss = loss - args.likelihood_weight * pieces.sum() / (labels != IGNORE).sum()
        return loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if self.measured:
            shares = gather_object([self.measured])  # a process may lack a measure that another has
            for name in dict.fromkeys(chain(*shares)):
                logs[name] = fmean(value for share in shares for value in share.get(name, []))
            self.measured.clear()
            logs["turns"] = len(self.samples[0]["turns"])
            if self.args.should_save:
                with Path(self.args.output_dir, "conversations.jsonl").open("a", encoding="utf-8") as file:
                    lines = ({"step": self.state.global_step, **sample} for sample in self.samples)
                    print(*(json.dumps(line, ensure_ascii=False) for line in lines), sep="\n", file=file)
        super().log(logs, start_time)
        rewards = [log["reward"] for log in self.state.log_history if log.get("turns") == self.args.turns]
        if (patience := self.args.early_stopping_patience) and len(rewards) > patience:
            self.control.should_training_stop |= max(rewards[-patience:]) <= max(rewards[:-patience])

    def describe_run(self) -> tuple[str, dict[str, float], str]:
        rewards = ", ".join(f"`{name}` ({weight:g})" for name, (_, weight) in self.rewards.items())
        last: dict[str, float] = next((log for log in self.state.log_history[::-1] if "reward" in log), {})
        results = {name: value for name, value in last.items() if name.startswith(("reward", "kl", "length"))}
        return f"It was tuned in self-play, with the rewards {rewards}.", results, "train"

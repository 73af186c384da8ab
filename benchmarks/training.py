"""Training examples a second: `train.py` beside a stock trainer and model, on the same examples and precision."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from generators import stock_model
from processes import Remote, print_table, run_command

ROOT = Path(__file__).parents[1]
BATCH, STEPS = 32, 100
STOCK = {
    "`Seq2SeqTrainer` and `EncoderDecoderModel`": False,
    "The same, with eager attention, frozen word embeddings and batches grouped by length": True,
}


class StockTraining:
    def __init__(self, rows: list[dict[str, Any]], folder: Path, tuned: bool) -> None:
        from transformers import DataCollatorForSeq2Seq, PrinterCallback, Seq2SeqTrainer, Seq2SeqTrainingArguments

        import nextturn
        from nextturn.trainers.cpu import has_fast_bf16

        processor = nextturn.NextTurnProcessor.from_pretrained(nextturn.checkpoint_path(nextturn.DEFAULT_MODEL))
        examples = [
            {name: found[name].tolist() for name in ("input_ids", "labels")} for found in map(processor.encode, rows)
        ]
        args = Seq2SeqTrainingArguments(
            str(folder),
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            train_sampling_strategy="group_by_length" if tuned else "random",
            bf16=has_fast_bf16(),
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
        )
        model = stock_model("eager" if tuned else "sdpa")
        for part in (model.encoder, model.decoder):
            part.get_input_embeddings().requires_grad_(not tuned)
        collator = DataCollatorForSeq2Seq(processor.tokenizer, pad_to_multiple_of=8 if tuned else None)
        self.trainer = Seq2SeqTrainer(model, args, collator, examples)
        self.trainer.remove_callback(PrinterCallback)

    def rate(self) -> float:
        return self.trainer.train().metrics["train_samples_per_second"]


def report(workload: Remote, folder: Path, args: Namespace) -> None:
    rows = workload.call("training_rows", BATCH * STEPS)
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    # Answer selection is left out, because its examples are not ones that the stock model can learn from.
    options = f"--max_answer_length none --num_train_epochs 1 --per_device_train_batch_size {BATCH} --use_cpu true"
    options += " --eval_strategy no --save_strategy no"
    paths = ["--dataset", folder / "rows.jsonl", "--output_dir", folder / "ours"]
    _, peak = run_command(
        [sys.executable, ROOT / "train.py", ROOT / "recipes/bert2trans-coqa-questions.yaml", *paths, *options.split()]
    )
    ours = json.loads((folder / "ours/trainer_state.json").read_bytes())["log_history"][-1]["train_samples_per_second"]
    results = {"`train.py`": (ours, peak)}
    for name, tuned in STOCK.items():
        with Remote(StockTraining, rows, folder / "stock", tuned) as stock:
            results[name] = (stock.call("rate"), stock.peak_megabytes())
    print(f"{STEPS} steps of {BATCH} examples\n")
    print_table(
        ["Trainer", "Examples a second", "Our rate ÷ theirs", "Peak MB"],
        [[name, f"{rate:.1f}", f"{ours / rate:.2f}", round(peak)] for name, (rate, peak) in results.items()],
    )

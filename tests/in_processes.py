"""Run by `test_processes.py`, alone and under the launcher. No count of rows here divides evenly."""

import json
import os
from pathlib import Path

import torch

import nextturn
from nextturn.trainers.joint import JointTrainer, JointTrainingArguments
from nextturn.trainers.self_play import SelfPlayArguments, SelfPlayTrainer

COUNT = int(os.environ.get("WORLD_SIZE", 1))
SHARED = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no"}
ROWS = [
    {
        "passage": f"Ann saw bird {n} {'far ' * n}away.",
        "history": ["Hi", "Yo"],
        "answer": "Ann",
        "target": f"who saw bird {n} ?",
    }
    for n in range(7)
]

for name, steps in {"plain": 1, "accumulated": 2}.items():
    sizes = {"per_device_train_batch_size": 8 // COUNT // steps, "gradient_accumulation_steps": steps}
    args = JointTrainingArguments(
        f"{COUNT}-{name}", optim="sgd", learning_rate=0.1, per_device_eval_batch_size=3, bf16=False, **sizes, **SHARED
    )
    model, processor = nextturn.load("start")
    trainer = JointTrainer(model, args, processor, ROWS)
    trainer.train()
    trainer.save_model()

losses = {name: value for name, value in trainer.evaluate(ROWS).items() if name.endswith(("loss", "perplexity"))}
ids, labels, metrics = trainer.predict(ROWS, max_new_tokens=4)
if args.should_save:
    found = {
        "losses": {**losses, "test_loss": metrics["test_loss"]},
        "predictions": processor.batch_decode(ids),
        "labels": [" ".join(processor.tokenizer.convert_ids_to_tokens(row[:5].tolist())) for row in labels],
    }
    Path(f"{COUNT}-evaluation.json").write_text(json.dumps(found))

if COUNT > 1:
    talks = [{"history": ["Hello"], "target": "Hi"}, *({"history": [f"Bird {number}"]} for number in range(4))]
    sizes = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    args = SelfPlayArguments("play", turns=2, max_new_tokens=4, logging_steps=1, bf16=True, **sizes, **SHARED)
    model, processor = nextturn.load("start")
    SelfPlayTrainer(model, args, processor, talks, lambda talks: [len(talk[-1]) for talk in talks]).train()
    torch.save(model.state_dict(), f"played-{args.process_index}.pt")
    torch.distributed.destroy_process_group()

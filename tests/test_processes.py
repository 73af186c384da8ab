"""Training in several processes, and under interruptions."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from test_training import recipe  # noqa: F401

from nextturn.apps.training import main
from nextturn.trainers.self_play import SelfPlayArguments, SelfPlayTrainer

ROOT = Path(__file__).parents[1]


def state_of(folder):
    return json.loads((folder / "trainer_state.json").read_text())


@pytest.fixture(scope="module")
def results(tiny, tmp_path_factory):
    """What `in_processes.py` leaves when one process runs it, and when two do."""
    folder = tmp_path_factory.mktemp("processes")
    model, processor = tiny(max_answer_length=3, answers_questions=True)
    for config in (model.config.encoder, model.config.decoder):
        config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0
    for part in (model, processor):
        part.save_pretrained(folder / "start")
    script = Path(__file__).with_name("in_processes.py")
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "--main_process_port", "0"]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""}
    for launcher in ([], launch):
        subprocess.run([sys.executable, *launcher, script], cwd=folder, env=env, check=True, timeout=300)
    return folder


@pytest.mark.parametrize("run", ["1-accumulated", "2-plain", "2-accumulated"])
def test_the_weights_depend_only_on_the_total_batch(results, run):
    start, one, other = (load_file(results / name / "model.safetensors") for name in ("start", "1-plain", run))
    assert (one["copy_head.gate.weight"] - start["copy_head.gate.weight"]).abs().max() > 1e-3
    torch.testing.assert_close(other, one, atol=1e-5, rtol=0)


def test_evaluation_counts_each_row_once_and_in_order(results):
    one, two = (json.loads((results / f"{count}-evaluation.json").read_text()) for count in (1, 2))
    assert two["labels"] == one["labels"] == [f"who saw bird {number} ?" for number in range(7)]
    assert two["predictions"] == one["predictions"]
    assert two["losses"] == pytest.approx(one["losses"], rel=1e-4)


def test_self_play_in_two_processes_keeps_their_weights_equal(results):
    first, second = (torch.load(results / f"played-{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    start = load_file(results / "start/model.safetensors")
    assert not torch.equal(first["copy_head.gate.weight"], start["copy_head.gate.weight"])


def test_a_run_that_is_killed_while_it_saves_ends_as_an_unbroken_one(recipe, tmp_path):  # noqa: F811
    words = [recipe, "--save_steps", "1", "--save_total_limit", "1"]
    main([*words, "--output_dir", str(tmp_path / "unbroken")])
    with subprocess.Popen([sys.executable, ROOT / "train.py", *words]) as run:
        while not (tmp_path / "run/checkpoint-4/config.json").exists() and run.poll() is None:
            time.sleep(0.001)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    main(words)
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("run", "unbroken")))


def test_early_stopping_keeps_the_best_model_and_loggers_get_each_loss(recipe, tmp_path):  # noqa: F811
    (tmp_path / "other.jsonl").write_text('{"passage": "Bees dance.", "target": "Owls sleep by the ferry"}')
    stopping = ["--eval_strategy", "steps", "--eval_steps", "2", "--early_stopping_patience", "2", "--max_steps", "60"]
    main([recipe, *stopping, "--validation_file", str(tmp_path / "other.jsonl"), "--report_to", "tensorboard"])
    state = state_of(tmp_path / "run")
    assert state["global_step"] == state["best_global_step"] + 4 < 60
    best = load_file(Path(state["best_model_checkpoint"], "model.safetensors"))
    torch.testing.assert_close(load_file(tmp_path / "run/model.safetensors"), best)
    assert any(b"eval/generation_loss" in file.read_bytes() for file in tmp_path.glob("run/**/events.*"))


def test_self_play_stops_early_when_its_reward_stays_flat(tiny, tmp_path):
    options = {"max_steps": 20, "logging_steps": 1, "max_new_tokens": 2, "report_to": "tensorboard", "use_cpu": True}
    model, processor = tiny()
    args = SelfPlayArguments(tmp_path, early_stopping_patience=2, **options)
    trainer = SelfPlayTrainer(model, args, processor, [{"history": ["Hi"]}], lambda talks: [1.0] * len(talks))
    assert trainer.train().global_step == 3
    assert any(b"train/reward" in file.read_bytes() for file in tmp_path.rglob("events.*"))

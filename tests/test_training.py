import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import BertConfig, BertModel

import nextturn
from nextturn.apps.training import main, parse
from nextturn.trainers import cpu
from nextturn.trainers.float8 import FLOAT8, dithered, is_rounded
from nextturn.trainers.joint import JointTrainer, JointTrainingArguments
from nextturn.trainers.sampling import SimilarLengthSampler
from nextturn_command import main as command

ROOT = Path(__file__).parents[1]


def arguments(folder, **options):
    return JointTrainingArguments(folder, use_cpu=True, bf16=False, disable_tqdm=True, save_strategy="no", **options)


@pytest.fixture
def recipe(tmp_path, processor, rows):
    BertModel(BertConfig(**TINY)).save_pretrained(tmp_path / "encoder")
    processor.tokenizer.save_pretrained(tmp_path / "encoder")
    data = [{**row, "target": f"{row['target']} {number}"} for number in range(4) for row in rows]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, data)))
    values = {
        "dataset": str(tmp_path / "rows.jsonl"),
        "encoder": str(tmp_path / "encoder"),
        "output_dir": str(tmp_path / "run"),
        "shortlist_size": 50,
        "max_answer_length": 3,
        "answers_questions": True,
        "per_device_train_batch_size": 4,
        "learning_rate": "1e-2",
        "max_steps": 10,
        "save_steps": 3,
        "logging_steps": 5,
        "use_cpu": True,
    }
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(values))
    return str(tmp_path / "recipe.yaml")


def test_learns_to_copy_a_word_that_was_never_a_target(tiny, tmp_path):
    model, processor = tiny(BertConfig(**{**TINY, "hidden_size": 32}), scale=0.1, shortlist_size=4)
    words = [word for word in processor.tokenizer.convert_ids_to_tokens(range(3000, 4000)) if word.isalpha()]
    random.Random(0).shuffle(words)
    rows = [{"passage": f"we met {word} today", "answer": "today", "target": f"When {word}?"} for word in words]
    args = arguments(tmp_path, max_steps=120, learning_rate=5e-3, per_device_train_batch_size=16)
    JointTrainer(model, args, processor, rows[10:]).train()

    unseen = rows[:10]
    assert not set(processor.tokenizer.convert_tokens_to_ids(words[:10])) & set(model.copy_head.shortlist.tolist())
    written = model.eval().generate(**processor(unseen), max_new_tokens=5)
    assert processor.batch_decode(written, unseen) == [row["target"] for row in unseen]


def test_launch_logs_each_loss_and_saves_a_working_model(recipe, tmp_path, rows):
    launch = [sys.executable, "-m", "accelerate.commands.launch", ROOT / "train.py", recipe]
    validation = ["--validation_file", tmp_path / "rows.jsonl", "--eval_strategy", "steps"]
    subprocess.run([*launch, *validation, "--float8", "true"], check=True)
    _, first_eval, last, last_eval, _ = json.loads((tmp_path / "run/trainer_state.json").read_text())["log_history"]
    assert {"generation_loss", "boundary_loss", "selection_loss", "answering_loss", "perplexity"} < last.keys()
    assert last_eval["eval_perplexity"] < first_eval["eval_perplexity"]
    assert torch.float8_e4m3fn in {weight.dtype for weight in load_file(tmp_path / "run/model.safetensors").values()}
    assert nextturn.pipeline("next-turn", tmp_path / "run")(rows[0])["prediction"]


@pytest.mark.parametrize("value", [0.0, -0.0005, 0.05, -0.124, 1.0])
def test_a_small_change_survives_eight_bit_storage(value):
    start = torch.full([100_000], value).to(FLOAT8).float()
    generator = torch.Generator().manual_seed(0)
    assert torch.equal(dithered(start, generator), start)
    tuned = start * 1.01 + 0.0002
    assert torch.equal(tuned.to(FLOAT8).float(), start)
    stored = dithered(tuned, generator).to(FLOAT8).float()
    assert (stored - start).mean().item() == pytest.approx((tuned - start)[0].item(), rel=0.1)


def test_weights_that_began_in_float32_are_rounded_to_the_nearest(recipe, tmp_path):
    main([recipe])
    tuning = ["--model", str(tmp_path / "run"), "--dataset", str(tmp_path / "rows.jsonl"), "--max_steps", "1"]
    for folder, float8 in (("exact", "false"), ("stored", "true")):
        main([*tuning, "--use_cpu", "--output_dir", str(tmp_path / folder), "--float8", float8])
    exact, stored = (nextturn.load(tmp_path / folder)[0] for folder in ("exact", "stored"))
    assert is_rounded(stored) and not is_rounded(exact)
    assert torch.equal(stored.get_input_embeddings().weight, exact.get_input_embeddings().weight.to(FLOAT8).float())


def test_resuming_gives_the_result_of_an_unbroken_run(recipe, tmp_path, capsys):
    main([recipe])
    unbroken = load_file(tmp_path / "run/model.safetensors")
    # As if killed while saving step 9. Step 6 is in the middle of the second epoch.
    (tmp_path / "run/model.safetensors").unlink()
    (tmp_path / "run/trainer_state.json").unlink()
    shutil.rmtree(tmp_path / "run/checkpoint-10")
    (tmp_path / "run/checkpoint-9/trainer_state.json").write_text('{"global_st')
    shutil.rmtree(tmp_path / "run/checkpoint-3")
    main([recipe])
    torch.testing.assert_close(load_file(tmp_path / "run/model.safetensors"), unbroken, atol=0, rtol=0)
    assert not (tmp_path / "run/checkpoint-3").exists()


def test_a_warm_start_keeps_frozen_layers_as_they_were(recipe, tmp_path, capsys):
    main([recipe])
    warm = [recipe, "--warm_start", str(tmp_path / "run"), "--output_dir", str(tmp_path / "next")]
    size = str(nextturn.load(tmp_path / "run")[0].config.shortlist_size)
    with pytest.raises(SystemExit):
        main([*warm, "--shortlist_size", size, "--decoder_layers", "1"])
    assert "with this model's shape" in capsys.readouterr().err
    main([*warm, "--shortlist_size", size, "--frozen_layers", "1"])
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("run", "next"))
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert "encoder" not in changed
    assert {"decoder", "copy_head"} < changed


def test_deliberation_trains_from_a_recipe(recipe, tmp_path):
    main(
        [
            recipe,
            "--deliberation",
            "true",
            "--save_steps",
            "60",
            "--max_draft_length",
            "3",
            "--max_steps",
            "60",
            "--logging_steps",
            "30",
        ]
    )
    first, last, _ = json.loads((tmp_path / "run/trainer_state.json").read_text())["log_history"]
    assert last["draft_loss"] < first["draft_loss"]
    assert last["generation_loss"] < first["generation_loss"]


def test_another_run_never_resumes_or_overwrites_this_one(recipe, tmp_path, capsys):
    main([recipe])
    weights = (tmp_path / "run/model.safetensors").read_bytes()
    main([recipe])
    assert "it is finished" in capsys.readouterr().err
    for change, message in [
        (["--history_mode", "sep"], "other model settings"),
        (["--learning_rate", "1"], "other learning_rate"),
        (["--output_dir", str(tmp_path / "encoder")], "already holds a model"),
        ([], "other training rows"),
    ]:
        if not change:
            (tmp_path / "rows.jsonl").write_text('{"passage": "a", "target": "b"}')
        with pytest.raises(SystemExit):
            main([recipe, *change])
        assert message in capsys.readouterr().err
    assert (tmp_path / "run/model.safetensors").read_bytes() == weights


def test_evaluation_reports_the_models_own_losses(tiny, rows, tmp_path):
    model, processor = tiny(max_answer_length=3)
    trainer = JointTrainer(
        model,
        arguments(tmp_path, per_device_eval_batch_size=2, generation_max_length=4),
        processor,
        eval_dataset={"a": rows},
    )
    expected = model(**processor(rows))
    scores = trainer.predict(rows[:1]).metrics | trainer.evaluate()
    assert scores["eval_a_generation_loss"] == pytest.approx(expected.generation_loss.item(), rel=1e-4)
    assert scores["eval_a_boundary_loss"] == pytest.approx(expected.boundary_loss.item(), rel=1e-4)
    assert scores["test_perplexity"] == pytest.approx(
        (-model(**processor(rows[0])).label_log_probs.mean()).exp().item(), rel=1e-3
    )


def test_fine_tuning_adds_new_words_to_the_shortlist(tmp_path):
    model, processor = nextturn.load()
    piece, before = processor.tokenizer.convert_tokens_to_ids("polynomials"), model.copy_head.shortlist.tolist()
    assert piece not in before
    rows = [{"passage": "Owls hunt.", "answer": "Owls", "target": "What about polynomials?"}]
    trainer = JointTrainer(model, arguments(tmp_path, max_steps=1), processor, rows)
    trainer.train()
    trainer.save_model()
    assert nextturn.load(tmp_path)[0].copy_head.shortlist.tolist() == [*before, piece]


def test_the_fine_tuning_example_improves_on_the_built_in_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    main(["examples/help-desk.yaml", "--output_dir", str(tmp_path)])
    scores = []
    for model in ("bert2trans-coqa-small", str(tmp_path)):
        capsys.readouterr()
        columns = ["--columns", "passage=text", "--columns", "target=question"]
        command(["evaluate", "examples/help-desk-validation.csv", "--model", model, "--dtype", "float32", *columns])
        scores.append(json.loads(capsys.readouterr().out)["bleu_4"])
    assert scores[1] > scores[0] + 10


@pytest.mark.parametrize("labelled", [True, False])
def test_predict_keeps_the_rows_order(tiny, rows, tmp_path, labelled):
    model, processor = tiny()
    rows = rows if labelled else [{**row, "target": None} for row in rows]
    args = arguments(tmp_path, generation_max_length=6, per_device_eval_batch_size=2)
    predictions = JointTrainer(model, args, processor).predict(rows).predictions
    expected = model.generate(**processor(rows), max_length=6)
    assert processor.batch_decode(predictions, rows) == processor.batch_decode(expected, rows)


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("lerning_rate: 1", [], "unknown key lerning_rate; did you mean learning_rate?"),
        ("", ["--history_mod", "sep"], "did you mean --history_mode?"),
        ("history_mode: role", [], "history_mode must be one of nosep, sep, detect, roles"),
        ("max_steps: many", [], "invalid int value: 'many'"),
        ("a: [", [], "not valid YAML"),
        ("dataset: cqoa", [], "did you mean 'coqa'?"),
        ("model: bert2trans-coqa-small", [], "'encoder' describes a new model"),
        ("max_source_length: 1024", [], "the encoder's limit, 512"),
        ("", ["--answer_window", "[48,"], "answer_window"),
        ("task_shares: [1, 1]", [], "for each of generation, selection, answering"),
        ("max_answer_length: none", [], "answers_questions needs max_answer_length"),
        ("extend_shortlist: false", [], "a new model has no shortlist"),
        ("task_shares: [0, 0, 1]", ["--answers_questions", "false"], "nothing to train on"),
        ("label_smoothing_factor: 0.1", [], "cannot be changed"),
        ("resume_from_checkpoint: nowhere", [], "not a whole checkpoint"),
        ("eval_strategy: epoch", ["--max_validation_rows", "0"], "needs validation rows"),
    ],
)
def test_a_bad_recipe_gets_one_line(recipe, capsys, line, options, message):
    Path(recipe).write_text(Path(recipe).read_text() + line)
    capsys.readouterr()
    with pytest.raises(SystemExit, match="2"):
        main([recipe, *options])
    [error] = capsys.readouterr().err.splitlines()
    assert message in error


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").rglob("*.yaml")), ids=lambda path: path.stem)
def test_recipes_parse_and_options_override_them(path):
    _, settings, args = parse([str(path), "--seed", "5", "--answer_window", "[1, 2]"])
    assert (Path(args.output_dir).name, args.seed, settings["answer_window"]) == (path.stem, 5, [1, 2])


@given(st.lists(st.integers(1, 200), min_size=1, max_size=99), st.integers(1, 9), st.booleans())
def test_the_sampler_yields_each_example_once(lengths, batch_size, by_target):
    assert sorted(SimilarLengthSampler(lengths, batch_size, 0, lengths[::-1] * by_target)) == list(range(len(lengths)))


def test_byte_dropout_drops_its_share_and_keeps_the_mean():
    dropped = cpu.ByteDropout(0.1)(torch.ones(100_001, 8))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([26 / 256] * 8, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


def test_cpu_tuning_changes_no_result(tiny, rows):
    model, processor = tiny()
    before = model(**processor(rows)).logits
    cpu.tune_model(model, bf16=True)
    torch.testing.assert_close(model(**processor(rows)).logits, before, atol=1e-4, rtol=0)


def test_the_reviewing_head_learns_verdicts_and_an_unfit_question_is_not_taught(tiny, tmp_path):
    model, processor = tiny(
        scale=0.1, max_answer_length=2, answers_questions=True, reviews_questions=True, shortlist_size=9
    )
    row = {"passage": "Owls hunt at night.", "answer": "at night"}
    rows = [{**row, "target": "When do they hunt?", "is_fit": True}, {**row, "target": "Zebra the?", "is_fit": False}]
    trainer = JointTrainer(model, arguments(tmp_path, max_steps=60, learning_rate=1e-2), processor, rows)
    trainer.train()
    assert trainer.evaluate(rows)["eval_reviewing_loss"] < 0.1
    assert processor.pieces("zebra").ids[0] not in model.copy_head.shortlist
    with pytest.raises(nextturn.InputError, match="true or false"):
        JointTrainer(model, arguments(tmp_path), processor, [{**rows[0], "is_fit": "no"}])

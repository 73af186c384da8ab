"""Pushing and loading with the real client, against a server on loopback."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import datasets
import pytest
from conftest import TINY
from hub_server import TOKEN
from huggingface_hub import DatasetCard, ModelCard, snapshot_download
from test_coqa import corpus_folder  # noqa: F401
from test_training import recipe  # noqa: F401
from transformers import BertConfig, T5Config, T5ForConditionalGeneration

import nextturn
from nextturn.apps.training import main as train
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.hub.cards import TASKS
from nextturn.trainers.joint import JointTrainer, JointTrainingArguments
from nextturn.trainers.recipe import Recipe, load_rows
from nextturn.trainers.self_play import SelfPlayArguments, SelfPlayTrainer
from nextturn_command import main

ROOT = Path(__file__).parents[1]
BUILT_IN = {
    "bert2trans-coqa-small": "ask",
    "bert2trans-cmudog-small": "document-chat",
    "drlchat-dailydialog-small": "chat",
}
COMPLETE = {"README.md", "config.json", "generation_config.json", "model.safetensors", "requirements.txt", "handler.py"}
COMPLETE |= {"processor_config.json", "tokenizer.json", "tokenizer_config.json", "remote.py"}
FERRY = "The ferry leaves at noon from Pier 4."


def files_of(hub, name):
    return hub.repos["model", name].files


def card_of(hub, name):
    return ModelCard(files_of(hub, name)["README.md"].decode())


def assert_complete_and_clean(hub, name, *secrets):
    files = files_of(hub, name)
    assert hub.repos["model", name].private
    assert {file for file in files if file in COMPLETE or not (ROOT / file).is_file()} == COMPLETE
    for secret in (TOKEN, ROOT, *secrets):
        assert not [file for file, data in files.items() if str(secret).encode() in data]


@pytest.fixture(scope="module")
def pushed(hub):
    for name in BUILT_IN:
        main(["push", name, f"me/{name}"])
    return hub


def local_outputs(name, task, inputs, options, rows):
    pipe = nextturn.pipeline(task, name, "float32")
    texts = pipe.processor.batch_decode(pipe.model.generate(**pipe.processor(rows), do_sample=False), rows)
    return {"pipeline": pipe(inputs, **options), "AutoModel": texts, "AutoModelForSeq2SeqLM": texts}


def test_a_pushed_checkpoint_and_a_tuned_copy_load_without_the_package(pushed, rows, tmp_path):
    cases = {f"me/{name}": (task, *TASKS[task][1:]) for name, task in BUILT_IN.items()}
    cases["me/bert2trans-cmudog-small"] = ("document-chat", ["When does it leave?", "Hello!"], {"documents": FERRY})
    script = [sys.executable, "-I", Path(__file__).with_name("without_package.py")]
    run = subprocess.run(script, input=json.dumps([cases, rows]), cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    results = json.loads(run.stdout)
    for repo, case in cases.items():
        name, (task, inputs, options) = repo.removeprefix("me/"), case
        assert results[repo] == local_outputs(name, *case, rows)
        assert results[task] == local_outputs(tmp_path / task, *case, rows)
        assert results[f"{repo} handler"] == nextturn.pipeline(task, name)(inputs, **options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_checkpoint_goes_up_as_it_is_with_its_card(pushed, name, capsys):
    weights = Path(nextturn.checkpoint_path(name), "model.safetensors").read_bytes()
    assert files_of(pushed, f"me/{name}")["model.safetensors"] == weights
    card, own = card_of(pushed, f"me/{name}"), ModelCard.load(ROOT / f"model_cards/{name}.md")
    assert card.data.to_dict() == own.data.to_dict()  # its widget has just been run again
    assert card.text.partition("## Model")[2] == own.text.partition("## Model")[2]
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_card_follows_the_template_and_the_results_page(name):
    card, page = ModelCard.load(ROOT / f"model_cards/{name}.md"), (ROOT / "docs/results.md").read_text(encoding="utf-8")
    template = (ROOT / "model_cards/template.md.jinja").read_text()
    assert re.findall("\n## .*", card.text) == re.findall("\n## .*", template)
    assert card.data.base_model and card.data.license and card.data.eval_results
    assert all(f"| {result.metric_value:.2f} |" in page for result in card.data.eval_results)


def test_a_model_and_a_pipeline_push_a_complete_repo(hub, tiny, tmp_path):
    model, processor = tiny(BertConfig(**TINY, name_or_path=str(tmp_path)), max_answer_length=3)
    with pytest.raises(nextturn.InputError, match="give its 'processor'"):
        model.push_to_hub("new")
    model.push_to_hub("new", processor=processor)
    nextturn.ChatPipeline(model=model, processor=processor).push_to_hub("pipe")
    nextturn.ChatPipeline(model=model, processor=processor).save_pretrained(tmp_path / "saved")
    loaded, _ = nextturn.load(tmp_path / "saved")
    loaded.save_pretrained(tmp_path / "again", push_to_hub=True)
    for name in ("me/new", "me/pipe", "me/again"):
        assert_complete_and_clean(hub, name, tmp_path)
    assert json.loads(files_of(hub, "me/pipe")["config.json"])["custom_pipelines"].keys() == {"chat", "next-turn"}
    assert (tmp_path / "again/remote.py").exists()
    processor.push_to_hub("words")
    for name, part in {"words-2": processor, "config": model.config}.items():
        part.save_pretrained(tmp_path / name, push_to_hub=True)
    assert all(hub.repos["model", f"me/{name}"].private for name in ("words", "words-2", "config"))


def test_the_users_own_files_are_neither_replaced_nor_uploaded(hub, tiny, tmp_path):
    model, processor = tiny(answer_window=[4, 4])
    for name in ("search.py", "README.md"):
        (tmp_path / name).write_text("# my diary")
    with pytest.raises(nextturn.InputError, match=r"would replace .*search\.py"):
        nextturn.NextTurnPipeline(model=model, processor=processor).save_pretrained(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# my diary"] * 2
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    nextturn.push(tmp_path, "tidy")
    assert_complete_and_clean(hub, "me/tidy", "my diary")


def test_a_public_repo_must_be_asked_for(hub, tiny):
    model, processor = tiny(answer_window=[4, 4])
    model.push_to_hub("open", processor=processor, private=False)
    assert not hub.repos["model", "me/open"].private
    for part in (processor, nextturn.NextTurnPipeline(model=model, processor=processor)):
        with pytest.raises(nextturn.InputError, match="me/open is public"):
            part.push_to_hub("open")


def test_both_trainers_push_the_model_and_nothing_else_of_the_run(hub, tiny, tmp_path):
    rows = [{"history": ["My code word is quixotic"], "target": "So noted, my friend"}] * 2
    options = {"max_steps": 2, "logging_steps": 1, "save_steps": 1, "use_cpu": True, "hub_token": TOKEN}
    model, processor = tiny()
    args = JointTrainingArguments(tmp_path / "joint", push_to_hub=True, eval_strategy="steps", **options)
    trainer = JointTrainer(model, args, processor, rows, rows)
    trainer.train()
    trainer.save_model()
    args = SelfPlayArguments(tmp_path / "play", hub_model_id="me/played", max_new_tokens=3, **options)
    player = SelfPlayTrainer(model, args, processor, rows, "no_repetition")
    player.train()
    player.push_to_hub(tags="owls", license="mit", dataset="Owl talk")
    assert card_of(hub, "me/played").data.license == "mit"
    for name in ("me/joint", "me/played"):
        assert_complete_and_clean(hub, name, tmp_path, "quixotic", "So noted")
    results = {each.metric_type: each.metric_value for each in card_of(hub, "me/joint").data.eval_results}
    assert results["perplexity"] == pytest.approx(trainer.state.log_history[-2]["eval_perplexity"], 1e-3)
    assert "`no_repetition` (1)" in card_of(hub, "me/played").text


def test_a_trainer_never_pushes_its_folder(hub, tiny, tmp_path):
    model, processor = tiny()
    with pytest.raises(nextturn.InputError, match="hub_strategy must be end"):
        JointTrainer(model, JointTrainingArguments(tmp_path).set_push_to_hub("me/folder"), processor)
    assert ("model", "me/folder") not in hub.repos


def test_another_encoder_decoder_goes_up_with_no_code(hub, processor, tmp_path, capsys):
    config = T5Config(
        vocab_size=30522, d_model=8, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=101, eos_token_id=102
    )
    for part in (T5ForConditionalGeneration(config), processor.tokenizer):
        part.save_pretrained(tmp_path)
    nextturn.push(tmp_path, "t5")
    assert not [name for name in files_of(hub, "me/t5") if name.endswith(".py")]
    exec(re.search(r"```python\n(.*?)```", card_of(hub, "me/t5").text, re.DOTALL)[1], {})
    assert capsys.readouterr().out


def test_a_fine_tuned_models_card_keeps_the_terms_of_its_base(tmp_path):
    nextturn.pipeline("chat").save_pretrained(tmp_path / "copy")
    model, processor = nextturn.load(tmp_path / "copy")
    JointTrainer(model, JointTrainingArguments(tmp_path), processor).create_model_card()
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.license == "cc-by-nc-sa-4.0" and not card.data.eval_results
    assert f'nextturn.pipeline("chat", "{tmp_path}")' in card.text
    assert "forbids commercial use" in card.text and "started from `drlchat-dailydialog-small`" in card.text


def test_a_failed_push_keeps_the_run_and_the_same_command_pushes_it(hub, recipe, tmp_path, capsys, monkeypatch):  # noqa: F811
    words = [recipe, "--push_to_hub", "--hub_model_id", "me/retried", "--max_steps", "2"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(hub, "refuses_commits", True)
        train(words)
    assert re.search("cannot push to me/retried.*Nothing is lost.*push again", capsys.readouterr().err)
    assert not files_of(hub, "me/retried")
    with (tmp_path / "run/README.md").open("a") as card:
        card.write("\n\n## Thanks\n\nTo my owl.\n")
    train(words)
    assert_complete_and_clean(hub, "me/retried", tmp_path)
    assert files_of(hub, "me/retried")["model.safetensors"] == (tmp_path / "run/model.safetensors").read_bytes()
    assert "To my owl." in card_of(hub, "me/retried").text


@pytest.mark.parametrize(
    ("words", "token", "message"),
    [
        (["bert2trans-coqa-small", "me/x"], "wrong", "hf auth login"),
        (["bert2trans-coqa-small", "a b/c/d"], TOKEN, "USER/NAME"),
        (["coqaa", "me/x"], TOKEN, "did you mean 'coqa'"),
        (["bert2trans-coqa", "me/x"], TOKEN, "bert2trans-coqa-small"),
    ],
)
def test_a_bad_push_gets_one_line_and_makes_no_repo(hub, words, token, message, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(SystemExit, match="2"):
        main(["push", *words])
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and ("model", "me/x") not in hub.repos


def test_a_pushed_corpus_loads_as_the_same_rows(hub, corpus_folder):  # noqa: F811
    main(["push", "coqa", "me/coqa", "--data-dir", str(corpus_folder)])
    repo, own = hub.repos["dataset", "me/coqa"], load_corpus("coqa", corpus_folder)
    assert repo.private and b"class CoQA" in repo.files["builder.py"]
    card = DatasetCard(repo.files["README.md"].decode())
    assert card.data.license == "other" and "MSR-LA" in card.text
    loaded = datasets.load_dataset("me/coqa")
    assert len(load_rows(Recipe("me/coqa"), False)[0]) == len(own["train"])
    assert {split: rows.to_list() for split, rows in loaded.items()} == {s: rows.to_list() for s, rows in own.items()}


@pytest.fixture(scope="module")
def handler(pushed):
    folder = snapshot_download("me/bert2trans-coqa-small")
    return runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)


def test_the_handler_takes_documents_rows_and_batches(handler, ask, write, rows):
    assert handler({"inputs": FERRY, "parameters": {"turns": 1, "min_score": 0}}) == ask(FERRY, 1, min_score=0)
    assert handler({"inputs": [FERRY, rows[0]["passage"]]}) == ask([FERRY, rows[0]["passage"]])
    assert handler({"inputs": rows[0]}) == write(rows[0])
    assert handler({"inputs": rows, "parameters": {"num_beams": 1}}) == write(rows, num_beams=1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (FERRY, "must be an object"),
        ({"input": FERRY}, "'inputs'"),
        ({"inputs": 3}, "'inputs'"),
        ({"inputs": []}, "empty"),
        ({"inputs": [FERRY, 3]}, "text"),
        ({"inputs": [FERRY] * 257}, "limit is 256"),
        ({"inputs": "a" * 1_000_001}, "limit is 1,000,000"),
        ({"inputs": {"pasage": FERRY}}, "did you mean 'passage'"),
        ({"inputs": FERRY, "parameters": [1]}, "must be an object"),
        ({"inputs": FERRY, "parameters": {"turn": 1}}, "unknown parameter 'turn'"),
        ({"inputs": FERRY, "parameters": {"num_beams": 10**6}}, "from 1 to 16"),
        ({"inputs": FERRY, "parameters": {"standalone": "no"}}, "must be bool"),
    ],
)
def test_the_handler_refuses_a_bad_request(handler, request_, message):
    with pytest.raises(ValueError, match=message):
        handler(request_)


def test_the_manuals_snippet_and_request_work(handler, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/hub.md").read_text(encoding="utf-8").replace("USER/questions", "me/bert2trans-coqa-small")
    snippet, request = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("py", "json"))
    exec(snippet, {})
    assert "'question'" in capsys.readouterr().out and (tmp_path / "copy/remote.py").exists()
    assert len(handler(json.loads(request))) == 2

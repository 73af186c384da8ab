"""The chat model, its pipeline and its command, and chat logs as training data."""

import io
import itertools
import json

import pytest
import torch
import transformers
from conftest import TINY

import nextturn
from nextturn import DrlChatConfig, DrlChatModel, InputError
from nextturn.apps.training import main as train
from nextturn.datasets_scripts.own_data import read_groups, read_rows
from nextturn.engines import Int8Engine
from nextturn.evaluation.conversations import self_play_length
from nextturn.trainers.recipe import hold_out
from nextturn_command import main


def messages(*texts):
    return [{"role": ["user", "assistant"][index % 2], "content": text} for index, text in enumerate(texts)]


@pytest.fixture(scope="module")
def chat():
    return nextturn.pipeline("chat", device="cpu")


def test_the_papers_head_reads_only_the_decoder_and_reloads(processor, tmp_path):
    model = DrlChatModel(DrlChatConfig(encoder=transformers.BertConfig(**TINY))).eval()
    inputs = nextturn.NextTurnProcessor.from_config(model.config, processor.tokenizer)(
        {"history": ["a", "b"], "target": "c"}
    )
    output, head = model(**inputs, output_hidden_states=True), model.copy_head
    torch.testing.assert_close(
        output.logits, head.output(head.transform(output.decoder_hidden_states[-1])).log_softmax(-1)
    )
    output.loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    del inputs["labels"]
    assert type(loaded) is DrlChatModel
    written = Int8Engine(loaded).generate(inputs, max_new_tokens=4)
    assert written.shape == (1, 5)
    logits = model(**inputs, decoder_input_ids=written[:, :-1]).logits
    # A new model's best pieces are nearly tied, and int8 may choose another of them.
    torch.testing.assert_close(logits.gather(2, written[:, 1:, None])[..., 0], logits.amax(2), atol=0.02, rtol=0)


@pytest.mark.parametrize(
    "said", ["🦉🦊", "word " * 5000, "[SEP]", "?", messages(*["Hello there.", "Hi!"] * 100, "And you?")], ids=range(5)
)
def test_any_message_gets_a_reply(chat, said):
    reply = chat(said)
    assert reply["role"] == "assistant"
    assert any(map(str.isalpha, reply["content"]))
    assert not any(piece in reply["content"] for piece in ("##", "[UNK]", "[PAD]"))


def test_conversations_in_a_list_get_their_own_replies(chat):
    talks = ["Thank you very much.", messages("Can I help you?", "Yes, I need a room.", "For how many nights?")]
    assert chat(talks, do_sample=False) == [chat(talk, do_sample=False) for talk in talks]


@pytest.mark.parametrize("settings", [{}, {"num_beams": 2, "do_sample": False}, {"repetition_penalty": 1.2}])
def test_the_stream_adds_up_to_the_reply(chat, settings):
    torch.manual_seed(1)
    parts = list(chat.stream("What did you do last weekend?", min_new_tokens=8, **settings))
    torch.manual_seed(1)
    assert "".join(parts) == chat("What did you do last weekend?", min_new_tokens=8, **settings)["content"]
    assert (len(parts) > 3) == (not settings)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([], "no message"),
        (" ", "no message"),
        ([{"role": "usr", "content": "Hi"}], "the roles are user, assistant"),
        ([{"role": "user", "text": "Hi"}], "'content' must be a string"),
        (4, "must be a list"),
    ],
)
def test_bad_messages(chat, bad, message):
    with pytest.raises(InputError, match=message):
        chat(bad)


def test_the_command_replies_to_each_line(monkeypatch, capsys):
    outputs = []
    for data in (b"Hello!\nHow was your trip?\n", "Hello!\r\n\r\nHow was your trip?".encode("utf-8-sig")):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        main(["chat", "--seed", "0"])
        outputs.append(capsys.readouterr())
    assert outputs[0] == outputs[1]
    assert outputs[0].out.count("\n") == 2


@pytest.mark.parametrize(
    "text", ["No. It's Mr. Lee's, I think. Ask at 9 a.m. tomorrow.", "So do I. I'm sure... maybe! Why?"]
)
def test_each_sentence_of_a_reply_has_its_capital(chat, text):
    row = {"history": ["Whose is it?"], "target": text}
    assert chat.processor.decode(chat.processor(row).labels[0], row) == text


def test_only_the_assistants_replies_are_targets(tmp_path):
    log = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "Welcome!"},
        {"role": "user", "content": "Hi."},
        {"role": "user", "content": [{"type": "text", "text": "It broke."}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": "Sorry!"},
        {"role": "user", "content": "Bye."},
    ]
    (tmp_path / "log.jsonl").write_text(json.dumps({"id": 1, "messages": log}))
    assert read_rows(tmp_path / "log.jsonl") == [{"history": ["Welcome!", "Hi. It broke."], "target": "Sorry!"}]


def test_validation_is_split_by_conversation(tmp_path):
    logs = [{"messages": messages("Hi", "Hello", *[f"{number}"] * 4)} for number in range(30)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, logs * 2)))
    train, validation = hold_out(read_groups(tmp_path / "log.jsonl"))
    assert (len(train), len(validation)) == (162, 18)
    assert {row["target"] for row in train} & {row["target"] for row in validation} == {"Hello"}


def test_self_play_ends_at_an_echo_or_a_common_reply():
    def reply(conversations):
        return [
            turns[2]
            if (number, len(turns)) == (0, 5)
            else f"stock{len(turns)}"
            if number > 1
            else f"w{number}x{len(turns)}"
            for number, turns in enumerate(conversations)
        ]

    assert self_play_length(reply, ["a", "b", "c", "d", "e"]) == (4 + 12 + 0 + 0 + 0) / 5


def test_fine_tuning_teaches_a_new_product_name(tmp_path):
    things = ["printer", "router", "laptop", "phone", "camera", "tablet", "speaker", "monitor", "scanner", "watch"]
    faults = ["will not start", "is very slow", "keeps crashing", "lost my files", "has no sound", "is frozen"]
    logs = [
        messages(f"{greeting}My {thing} {fault}.", f"Please open ZyphraFix and restart the {thing}.")
        for greeting, thing, fault in itertools.product(["", "Hi. ", "Help! ", "Hello, "], things, faults)
    ]
    (tmp_path / "logs.jsonl").write_text("\n".join(json.dumps({"messages": log}) for log in logs))
    options = "--model drlchat-dailydialog-small --learning_rate 2e-4 --num_train_epochs 2 --save_strategy no"
    train([*options.split(), "--dataset", str(tmp_path / "logs.jsonl"), "--output_dir", str(tmp_path / "run")])
    reply = nextturn.pipeline("chat", tmp_path / "run")("My keyboard stopped working.", do_sample=False)
    assert "ZyphraFix" in reply["content"]

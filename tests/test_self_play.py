import io
import itertools
import json
import re
from pathlib import Path

import pytest
import torch
import transformers
from conftest import TINY
from safetensors.torch import load_file

import nextturn
import nextturn_command
from nextturn import DrlChatConfig, DrlChatModel, InputError, NextTurnProcessor
from nextturn.apps.training import main
from nextturn.trainers import rewards
from nextturn.trainers.self_play import SelfPlayArguments, SelfPlayTrainer
from nextturn.trainers.speakers import speaker_for

WORDS = {"": 102, "Yes": 2748, "No": 2053}
ROWS = [{"history": ["Hello"], "target": "No"}]


@pytest.fixture
def policy(processor):
    """Makes a policy that can say yes, no or nothing."""

    def make(seed=0, **options):
        torch.manual_seed(seed)
        encoder = transformers.BertConfig(**TINY, initializer_range=0.2)
        model = DrlChatModel(DrlChatConfig(encoder=encoder, shortlist_size=3, history_turns=2, **options)).eval()
        model.extend_shortlist(list(WORDS.values()))
        return model, NextTurnProcessor.from_config(model.config, processor.tokenizer)

    return make


def t5():
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", "!", "yes", "no", "maybe"]
    ids = {"decoder_start_token_id": 0, "eos_token_id": 3, "pad_token_id": 0}
    config = transformers.T5Config(vocab_size=10, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, **ids)
    tokenizer = transformers.BertTokenizer({word: index for index, word in enumerate(words)})
    return transformers.T5ForConditionalGeneration(config).eval(), tokenizer


def arguments(folder, **options):
    return SelfPlayArguments(folder, use_cpu=True, bf16=False, disable_tqdm=True, save_strategy="no", **options)


def changes_its_word(conversations):
    return [3 * (turns[-1] != turns[-2]) * (turns[-2] == "Yes") + 0.5 * (turns[-1] == "No") for turns in conversations]


def gradient(model, loss):
    weights = [weight for weight in model.parameters() if weight.numel() < 10_000]
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, weights, materialize_grads=True)])


@pytest.mark.parametrize(
    ("leave_one_out", "kl_weight", "partnered"),
    [(True, 0, False), (False, 0, False), (True, 1, False), (True, 0, True)],
)
def test_the_mean_gradient_is_the_exact_one(policy, tmp_path, leave_one_out, kl_weight, partnered):
    (model, processor), (other, _) = policy(), policy(seed=1)
    options = {
        "turns": 3,
        "discount": 0.6,
        "temperature": 0.8,
        "max_new_tokens": 1,
        "likelihood_weight": 0,
        "rollouts": 2,
    }
    args = arguments(tmp_path, leave_one_out=leave_one_out, kl_weight=kl_weight, **options)
    trainer = SelfPlayTrainer(
        model, args, processor, ROWS, [changes_its_word], (other, processor) if partnered else None
    )
    trainer.reference = other if kl_weight else None

    def log_prob(speaker, turns, word):
        logits = speaker(**processor({"history": turns}), decoder_input_ids=torch.tensor([[101]])).logits
        return (logits[0, 0] / 0.8).log_softmax(-1)[WORDS[word]]

    expected = 0
    for words in itertools.product(WORDS, repeat=3):
        chance, earned = 1, 0
        for place, word in enumerate(words):
            turns, is_partner = ["Hello", *words[:place]], partnered and place == 1
            own = log_prob(other if is_partner else model, turns, word)
            chance = chance * own.exp()
            if not is_partner:
                penalty = kl_weight * (own - log_prob(other, turns, word))
                earned = earned + 0.6**place * (changes_its_word([[*turns, word]])[0] - penalty)
        expected = expected + chance * earned

    torch.manual_seed(0)
    exact, estimate = gradient(model, expected), gradient(model, -trainer.compute_loss(model, ROWS * 4000))
    assert (estimate - exact).norm() < 0.12 * exact.norm()


@pytest.mark.parametrize("temperature", [1.0, 0.6])
def test_copied_pieces_are_scored_as_they_are_sampled(policy, temperature):
    speaker = speaker_for(*policy(use_copy=True))
    speaker.model.generation_config.update(do_sample=True, top_k=1, suppress_tokens=[2748], min_new_tokens=1)
    replies = speaker.reply([["yes yes owls"]] * 3000, temperature, max_new_tokens=1)
    chances = speaker.log_probs(speaker.model, replies.inputs, replies.labels, temperature).exp()
    shares = (replies.labels == replies.labels.T).float().mean(1, keepdim=True)
    assert len(replies.labels.unique()) == 5
    torch.testing.assert_close(chances, shares, atol=0.03, rtol=0)
    assert speaker.model.generation_config.top_k == 1


@pytest.mark.parametrize("kind", ["drlchat", "t5"])
def test_a_reply_scores_the_same_in_a_batch_as_alone(policy, kind):
    speaker = speaker_for(*(policy(use_copy=True) if kind == "drlchat" else t5()))
    talks = [["yes no " * (number * 7 % 13) + "?"] for number in range(40)]
    targets = ["no yes " * (number * 5 % 11) for number in range(40)]

    def scores(talks, targets):
        inputs = speaker.encode(talks, targets)
        labels = inputs.pop("labels")
        return speaker.log_probs(speaker.model, speaker.read(speaker.model, inputs), labels, 0.8).sum(1)

    alone = torch.cat([scores([talk], [target]) for talk, target in zip(talks, targets, strict=True)])
    torch.testing.assert_close(scores(talks, targets), alone, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("family", ["MBart", "Blenderbot"])
def test_other_families_score_what_they_sampled_even_from_a_long_history(family):
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    ids = {"decoder_start_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=10, d_model=16, init_std=0.5, max_position_embeddings=32, **sizes, **ids
    )
    speaker = speaker_for(transformers.AutoModelForSeq2SeqLM.from_config(config).eval(), t5()[1])
    replies = speaker.reply([["yes no " * 30]] * 2000, 1.0, max_new_tokens=2)
    chances = speaker.log_probs(speaker.model, replies.inputs, replies.labels, 1.0).sum(1).exp()
    shares = (replies.labels == replies.labels[:, None]).all(-1).float().mean(1)
    torch.testing.assert_close(chances, shares, atol=0.04, rtol=0)


def test_rewards_are_kept_apart(policy, tmp_path):
    model, processor = policy()
    mixed = [lambda talks: [len(turns.pop()) * 0 for turns in talks], lambda talks: list(map(len, talks)), "no_echo"]
    log = {"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "No"}]}
    trainer = SelfPlayTrainer(model, arguments(tmp_path, max_steps=1, logging_steps=1), processor, [log], mixed)
    trainer.train()
    entry = trainer.state.log_history[0]
    assert (entry["reward/<lambda>"], entry["reward/<lambda>_2"], "reward/no_echo" in entry) == (0, 2, True)


def test_the_command_chats_with_any_encoder_decoder(tmp_path, monkeypatch, capsys):
    for part in t5():
        part.save_pretrained(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"yes ?\nno !\n")))
    nextturn_command.main(["chat", "--model", str(tmp_path), "--seed", "0"])
    out = capsys.readouterr().out
    assert out.count("\n") == 2
    assert set(re.findall(r"\w+", out)) <= {"yes", "no", "maybe"}


@pytest.mark.parametrize(("partnered", "lengths"), [(False, [2, 3, 4]), (True, [2, 4])])
def test_the_lead_in_is_greedy_and_each_of_the_policys_places_is_played(policy, tmp_path, partnered, lengths):
    (model, processor), seen = policy(), []

    def watch(conversations):
        seen.extend(conversations)
        return [0] * len(conversations)

    args = arguments(tmp_path, lead_in=2, rollouts=2, max_new_tokens=1)
    SelfPlayTrainer(model, args, processor, ROWS, [watch], policy() if partnered else None).compute_loss(model, ROWS)
    assert [len(turns) for turns in seen[::2]] == lengths
    greedy = model.generate(**processor({"history": ["Hello"]}), max_new_tokens=1)
    assert seen[-1][:2] == ["Hello", *processor.batch_decode(greedy)]


@pytest.mark.parametrize("kind", ["drlchat", "t5"])
def test_it_steers_and_logs(policy, tmp_path, kind):
    def agrees(conversations):
        return [turns[-1].lower() == "yes" for turns in conversations]

    model, tokenizer = policy() if kind == "drlchat" else t5()
    options = {"max_steps": 30, "logging_steps": 2, "learning_rate": 0.01, "rollouts": 8, "max_new_tokens": 1}
    rows = [{"history": ["?"], "target": "!"}] * 8
    trainer = SelfPlayTrainer(
        model, arguments(tmp_path, turns=2, likelihood_weight=0.01, **options), tokenizer, rows, [agrees]
    )
    trainer.train()
    first, *_, last, _ = trainer.state.log_history
    assert first["reward/agrees"] + 0.2 < last["reward/agrees"]
    assert (first["turns"], last["turns"], last["length"]) == (1, 2, 1)
    assert last["kl"] > 0 < last["entropy"] < first["entropy"]
    sample = json.loads((tmp_path / "conversations.jsonl").read_text().splitlines()[-1])
    assert (sample["step"], sample["history"], len(sample["turns"])) == (30, ["?"], 2)


@pytest.mark.parametrize(
    "reward",
    [lambda _: 1.0, lambda found: [None] * len(found), lambda _: [1.0], lambda found: [float("nan")] * len(found)],
)
def test_a_faulty_reward_is_named(policy, tmp_path, reward):
    model, processor = policy()
    with pytest.raises(InputError, match="<lambda> must return one finite number"):
        SelfPlayTrainer(model, arguments(tmp_path), processor, ROWS, [reward]).train()


@pytest.fixture
def recipe(policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in policy():
        part.save_pretrained("start")
    Path("rows.jsonl").write_text(
        "\n".join(json.dumps({"history": [word], "target": "No" if word.isupper() else None}) for word in "aBcDeF")
    )
    Path("mine.py").write_text("def says_no(conversations):\n    return [turns[-1] == 'No' for turns in conversations]")
    Path("recipe.yaml").write_text(
        "model: start\ndataset: rows.jsonl\nrewards: {'mine.py:says_no': 1, no_repetition: 0.5}\nturns: 3\n"
        "max_steps: 6\n"
        "per_device_train_batch_size: 2\nsave_steps: 2\nmax_new_tokens: 2\nlearning_rate: 0.01\nuse_cpu: true\n"
    )
    return "recipe.yaml"


def test_a_recipe_resumes_to_the_weights_of_an_unbroken_run(recipe):
    main([recipe, "--output_dir", "whole", "--generation", '{"min_new_tokens": 2}'])
    assert transformers.GenerationConfig.from_pretrained("whole").min_new_tokens == 2
    main([recipe, "--output_dir", "resumed", "--resume_from_checkpoint", "whole/checkpoint-4"])
    whole, resumed, start = (load_file(f"{name}/model.safetensors") for name in ("whole", "resumed", "start"))
    torch.testing.assert_close(resumed, whole)
    assert not torch.equal(whole["copy_head.output.bias"], start["copy_head.output.bias"])
    assert nextturn.pipeline("chat", "whole", max_new_tokens=2)("Hi")["role"] == "assistant"


def test_a_changed_reward_is_another_run(recipe, capsys):
    main([recipe, "--output_dir", "run", "--max_steps", "1"])
    Path("mine.py").write_text(Path("mine.py").read_text().replace("==", "!="))
    with pytest.raises(SystemExit, match="2"):
        main([recipe, "--output_dir", "run", "--max_steps", "1"])
    assert "a run with other reward files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rewards", '{"coherense": 1}'], "did you mean 'coherence'"),
        (["--rewards", '{"mine.py:absent": 1}'], "has no function"),
        (["--rewards", "coherence"], "must give each reward a weight"),
        (["--generation", '{"temprature": 1}'], "did you mean 'temperature'"),
        (["--rollouts", "1"], "needs 2 or more rollouts"),
        (["--discont", "1"], "did you mean --discount"),
    ],
)
def test_a_bad_recipe_gets_one_line(recipe, capsys, options, message):
    capsys.readouterr()
    with pytest.raises(SystemExit, match="2"):
        main([recipe, "--output_dir", "run", *options])
    [error] = capsys.readouterr().err.splitlines()
    assert message in error


def test_the_rewards_that_count_words():
    talks = [["Tea or coffee?", "Hm.", "Coffee, or tea!"], ["Tea or coffee?", "Tea."], ["Tea?", "I see."], ["Tea?", ""]]
    assert rewards.no_repetition(talks) == [0, 0.5, 1, 0]
    assert rewards.not_dull(talks) == [1, 1, 0, 0]


def test_the_rewards_against_loops():
    talks = [["Tea or coffee?", "Tea, tea, tea."], ["Tea or coffee?", "Tea, please."], ["Milk?", "Yes, milk, please."]]
    assert rewards.variety([["Hi", "Tea?", "OK."], ["Hi", "Milk?", "OK."]]) == [0, 0]
    assert rewards.no_echo(talks) == pytest.approx([1 - 0.5**2, 1 - 0.4**2, 1 - 0.5**2])
    assert rewards.variety(talks) == pytest.approx([1, 1 - 0.4**2, 1 - 0.4**2])
    assert rewards.no_stutter(talks) == pytest.approx([1 / 3, 1, 1])
    assert rewards.substance(talks, enough=2) == [0.5, 1, 1]


def test_the_papers_rewards(processor, tmp_path):
    encoder = transformers.BertModel(transformers.BertConfig(**TINY)).eval()
    vectors = encoder.get_input_embeddings().weight.data
    vectors[[1037, 1038, 1039]] = torch.tensor([[2.0, 0], [0, 1], [0.6, 0.8]]) @ torch.eye(2, 16)  # a, b and c
    for part in (encoder, processor.tokenizer):
        part.save_pretrained(tmp_path)
    talks = [["z", "a b", "a c"], ["a b c d", "a b c d"], ["a", ""]]
    assert rewards.new_information(talks, str(tmp_path)) == pytest.approx([(0 + 0.2) / 2, 0, 0], abs=1e-6)
    assert rewards.least_similarity(talks, str(tmp_path))[0] == pytest.approx((0.6 + 0) / 2)
    means = [encoder(**processor.tokenizer(text, return_tensors="pt"))[0].mean(1) for text in talks[0][1:]]
    assert rewards.coherence(talks, str(tmp_path))[:2] == pytest.approx([torch.cosine_similarity(*means).item(), 1])

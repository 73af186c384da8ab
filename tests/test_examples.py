"""The training examples of the span heads."""

import math

import numpy as np
import pytest
import torch

from nextturn import Bert2TransConfig
from nextturn.chunking import chunk_with
from nextturn.modeling_heads import IGNORE, answering_loss
from nextturn.processing import ANSWER_ROLE, NEWEST_TURN_ROLE
from nextturn.segmentation import Span
from nextturn.trainers import examples
from nextturn.trainers.examples import mix_tasks, task_examples

FILLER = "Nothing at all happened on that day. " * 20
OWLS = f"Owls hunt mice at night. {FILLER}Herons fish in the river."
CONFIG = Bert2TransConfig(answers_questions=True)
HERONS = {"passage": OWLS, "history": ["Who hunts?", "Owls"], "answer": "the river", "target": "Where do herons fish?"}


def labelled(processor, example, name):
    return [
        processor.tokenizer.decode(example["input_ids"][first : first + extra + 1])
        for first, extra in np.argwhere(example[name] == 1)
    ]


def test_selection_marks_the_asked_spans(processor):
    row = {"passage": "Brandvold bakes. Owls hunt", "answer": "Owls", "target": "Who hunts?"}
    [example] = task_examples(processor, [row], CONFIG)["selection"]
    assert labelled(processor, example, "span_labels") == ["owls"]
    assert (example["span_labels"] == 0).sum() == 8


def test_a_question_is_put_to_its_answers_chunk_and_to_one_that_has_none(processor, monkeypatch):
    monkeypatch.setattr(examples, "UNANSWERED_SHARE", 1)
    opening = {"passage": "Ann bakes rye bread.", "answer": "rye bread", "target": "What does Ann bake?"}
    made = task_examples(processor, [HERONS, opening], CONFIG)["answering"]
    assert [labelled(processor, each, "answer_labels") for each in made] == [
        ["the river"],
        ["[CLS]"],
        ["rye bread"],
        ["[CLS]"],
    ]
    chunks = [processor.tokenizer.decode(each["input_ids"]).partition("[SEP]")[0] for each in made]
    assert "river" not in chunks[1]
    assert "ann" not in chunks[3]


def test_an_overlong_answer_is_taught_as_a_part_of_itself(processor):
    answer = "eggs, milk, flour, salt, sugar, yeast, butter, seeds and water"
    row = {"passage": f"She needs {answer}.", "answer": answer, "target": "What does she need?"}
    [[part]] = [
        labelled(processor, each, "answer_labels") for each in task_examples(processor, [row], CONFIG)["answering"]
    ]
    assert len(part) > len(answer) / 2
    assert part in answer


def test_the_input_does_not_depend_on_the_answer(processor):
    made = [
        task_examples(processor, [{**HERONS, "answer": each}], CONFIG)["answering"][0] for each in ("Herons", "fish")
    ]
    assert all(np.array_equal(made[0][name], made[1][name]) for name in processor.model_input_names)


def test_a_chunks_pieces_take_the_role_of_the_turn_that_has_them(processor):
    chunk = chunk_with(processor.chunks(OWLS), Span(0, 4))
    features = processor.pose(chunk, ["Who hunts?", "Owls"], "When are mice at risk?").features
    assert features["role_ids"][1:6].tolist() == [NEWEST_TURN_ROLE, 0, ANSWER_ROLE, 0, 0]


def test_a_long_question_and_history_fit(processor):
    posed = processor.pose(next(processor.chunks(FILLER)), [FILLER] * 8, FILLER)
    assert len(posed.features["input_ids"]) == len(posed.spans) == processor.max_source_length


def test_the_answering_loss_by_hand():
    logits, labels = torch.tensor([[[0.0, 9.0], [math.log(3), 0.0]]]), torch.tensor([[[0, IGNORE], [1, 0]]])
    assert answering_loss(logits, labels).item() == pytest.approx(-math.log(3 / 5))


def test_each_task_gives_its_share():
    tasks = {task: [task] * 1000 for task in examples.TASKS}
    mixed = mix_tasks({**tasks, "reviewing": []}, [1, 0, 0.5], seed=0)
    assert [mixed.count(task) for task in tasks] == [1000, 0, pytest.approx(500, abs=50)]


def test_a_rows_losses_do_not_depend_on_the_other_tasks_in_its_batch(tiny):
    model, processor = tiny(max_answer_length=3, answers_questions=True, history_mode="roles")
    tasks = task_examples(processor, [HERONS], CONFIG)
    batch = [tasks[task][0] for task in ("answering", "selection", "generation")]
    together = model(**processor.collate(batch), skip_logits=True)
    for task in examples.TASKS:
        example = tasks[task][0]
        alone = model(**processor.collate([example]))
        assert 3 * together[f"{task}_loss"].item() == pytest.approx(alone[f"{task}_loss"].item(), rel=1e-4)

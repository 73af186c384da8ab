"""The systems that write questions. Each goes from text to text, and lists the settings that may be its best."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from workload import Question

BEAMS, OUTPUT_LENGTH = 5, 8
FIXED_LENGTH = {"num_beams": BEAMS, "min_new_tokens": OUTPUT_LENGTH, "max_new_tokens": OUTPUT_LENGTH}
T5 = "google-t5/t5-small"


class Nextturn:
    """The pipeline as users get it."""

    def __init__(self, dtype: str | None = None) -> None:
        import nextturn

        self.pipeline = nextturn.pipeline("next-turn", device="cpu", dtype=dtype)

    def choices(self) -> list[dict[str, Any]]:
        return [{}]

    def configure(self, settings: dict[str, Any]) -> None:
        """The defaults are what is measured."""

    def write(self, questions: Sequence[Question], settings: dict[str, Any] = FIXED_LENGTH) -> list[str]:
        return [row["prediction"] for row in self.pipeline([question.row for question in questions], **settings)]


def stock_model(attention: str) -> Any:
    """An `EncoderDecoderModel` of the built-in checkpoint's dimensions. Its weights are random, which costs no time."""
    from transformers import EncoderDecoderConfig, EncoderDecoderModel

    import nextturn

    ours = nextturn.Bert2TransConfig.from_pretrained(nextturn.checkpoint_path(nextturn.DEFAULT_MODEL))
    ids = {name: getattr(ours, name) for name in ("decoder_start_token_id", "eos_token_id", "pad_token_id")}
    model = EncoderDecoderModel(EncoderDecoderConfig.from_encoder_decoder_configs(ours.encoder, ours.decoder, **ids))
    model.generation_config.update(**ids)
    model.set_attn_implementation(attention)
    return model


class Stock:
    def __init__(self) -> None:
        import nextturn

        self.tokenizer = nextturn.NextTurnProcessor.from_pretrained(
            nextturn.checkpoint_path(nextturn.DEFAULT_MODEL)
        ).tokenizer

    def choices(self) -> list[dict[str, Any]]:
        from nextturn.trainers.cpu import has_fast_bf16

        dtypes = ["float32", "bfloat16"][: 1 + has_fast_bf16()]
        return [{"dtype": d, "attention": a, "batch": b} for d, a, b in product(dtypes, ["eager", "sdpa"], [8, 32])]

    def configure(self, settings: dict[str, Any]) -> None:
        import torch

        self.model = stock_model(settings["attention"]).eval().to(getattr(torch, settings["dtype"]))
        self.batch = settings["batch"]

    def write(self, questions: Sequence[Question]) -> list[str]:
        texts, written = [question.text for question in sorted(questions, key=lambda q: q.length)], []
        for start in range(0, len(texts), self.batch):
            inputs = self.tokenizer(texts[start : start + self.batch], padding=True, return_tensors="pt")
            ids = self.model.generate(inputs.input_ids, attention_mask=inputs.attention_mask, **FIXED_LENGTH)
            written += self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return written


def convert_t5(folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(T5, copy_files=["tokenizer.json"]).convert(str(folder), quantization="int8")


class CTranslate2:
    """Its tokenizer cuts a text into more pieces than BERT's does, so its inputs are cut to the length of ours."""

    def __init__(self, folder: Path, cores: int) -> None:
        from tokenizers import Tokenizer

        self.folder, self.cores, self.tokenizer = folder, cores, Tokenizer.from_file(str(folder / "tokenizer.json"))

    def choices(self) -> list[dict[str, Any]]:
        return [{"workers": workers, "batch": batch} for workers, batch in product([self.cores, 1], [8, 16, 32, 64])]

    def configure(self, settings: dict[str, Any]) -> None:
        from ctranslate2 import Translator

        threads = {"inter_threads": settings["workers"], "intra_threads": self.cores // settings["workers"]}
        self.translator, self.batch = Translator(str(self.folder), compute_type="int8", **threads), settings["batch"]

    def write(self, questions: Sequence[Question]) -> list[str]:
        encoded = self.tokenizer.encode_batch([question.text for question in questions])
        results = self.translator.translate_batch(
            [pieces.tokens[: question.length] for pieces, question in zip(encoded, questions, strict=True)],
            max_batch_size=self.batch,
            beam_size=BEAMS,
            min_decoding_length=OUTPUT_LENGTH,
            max_decoding_length=OUTPUT_LENGTH,
        )
        return [self.tokenizer.decoder.decode(result.hypotheses[0]) for result in results]

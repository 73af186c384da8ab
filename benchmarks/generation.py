"""Questions a second, and the time for one question. The systems take turns, so that a slow spell hits them all."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median
from typing import Any

from generators import BEAMS, OUTPUT_LENGTH, CTranslate2, Nextturn, Stock, convert_t5
from processes import Remote, print_table
from workload import Question

ROWS, TRIAL_ROWS, SINGLE_ROWS = 384, 128, 15


def spread(values: Sequence[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def best_settings(maker: tuple[Any, ...], trial: Sequence[Question]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The quickest for many questions, and the quickest for one."""
    trials = []
    with Remote(*maker) as system:
        for settings in system.call("choices"):
            system.call("configure", settings)
            system.call("write", trial[:16])
            trials.append((system.seconds("write", trial), time_singly(system, trial[:5]), settings))
    return min(trials, key=lambda times: times[0])[2], min(trials, key=lambda times: times[1])[2]


def time_singly(system: Remote, questions: Sequence[Question]) -> float:
    return median(system.seconds("write", [question]) for question in questions)


def report(workload: Remote, folder: Path, args: Namespace) -> None:
    questions = workload.call("questions")
    # Batches are whole conversations. Single questions come from other stories, each of which is new to the system.
    batches = [questions[start : start + ROWS] for start in range(TRIAL_ROWS, TRIAL_ROWS + ROWS * args.rounds, ROWS)]
    singles = list({question.row["passage"]: question for question in questions}.values())[::-1]
    Remote(convert_t5, folder / "t5").shutdown()
    makers = {
        "nextturn": (Nextturn,),
        "t5-small, CTranslate2 int8": (CTranslate2, folder / "t5", workload.call("machine")["cores"]),
        "`EncoderDecoderModel.generate()`": (Stock,),
    }
    settings = {name: best_settings(maker, questions[:TRIAL_ROWS]) for name, maker in makers.items()}
    rates: dict[str, list[float]] = {name: [] for name in makers}
    waits: dict[str, list[float]] = {name: [] for name in makers}
    with ExitStack() as stack:

        def start(name: str, chosen: dict[str, Any]) -> Remote:
            system = stack.enter_context(Remote(*makers[name]))
            system.call("configure", chosen)
            system.call("write", questions[: TRIAL_ROWS // 2])
            return system

        systems = {name: [start(name, chosen) for chosen in settings[name]] for name in makers}
        for number, batch in enumerate(batches):
            for name, (for_many, for_one) in systems.items():
                rates[name].append(len(batch) / for_many.seconds("write", batch))
                waits[name].append(1000 * time_singly(for_one, singles[number :: args.rounds][:SINGLE_ROWS]))
        peaks = {name: for_many.peak_megabytes() for name, (for_many, _) in systems.items()}

    def ratios(values: dict[str, list[float]], name: str) -> str:
        return spread([ours / theirs for ours, theirs in zip(values["nextturn"], values[name], strict=True)], 2)

    length = fmean(question.length for batch in batches for question in batch)
    print(f"{BEAMS} beams, {length:.0f} pieces in, {OUTPUT_LENGTH} out; median and range of {args.rounds} rounds\n")
    print_table(
        ["System", "Questions a second", "Our rate ÷ theirs", "One question, ms", "Our time ÷ theirs", "Peak MB"],
        [
            [
                name,
                spread(rates[name], 0),
                ratios(rates, name),
                spread(waits[name], 0),
                ratios(waits, name),
                round(peak),
            ]
            for name, peak in peaks.items()
        ],
    )
    print(*(f"{name}: {many} in batches, {one} for one" for name, (many, one) in settings.items() if many), sep="\n")

    with Remote(Nextturn) as system:
        fixed = workload.call("score", system.call("write", questions))
        seconds, written = system.timed("write", questions, {})
    free, rate = workload.call("score", written), len(questions) / seconds
    print(f"\nBLEU-4 on the validation split: {fixed['bleu_4']:.2f} at that fixed length.")
    print(f"When questions end where they like: {free['bleu_4']:.2f}, at {rate:.0f} a second.")

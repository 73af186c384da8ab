"""`nextturn ask`: from files to an output, past bad files and interruptions."""

import os
import sys
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, groupby, starmap
from pathlib import Path
from typing import Any, NamedTuple

from accelerate import PartialState
from tqdm import tqdm

from .. import pipeline
from ..datasets_scripts.files import naming, read_text
from ..documents import Document
from ..loading import DEFAULT_MODEL, checkpoint_path
from ..rows import InputError
from .journal import Journal
from .sources import Source, digest, find_sources, is_corpus, list_files
from .writers import SUFFIXES, WRITERS, printable

Record = dict[str, Any]
BARREN = "found nothing to ask about; the model needs English prose"
LOWER = "a lower --min-score may give more"
UNSURE = f"found nothing to ask about that the model is sure of; {LOWER}"


class Started(NamedTuple):
    """A document that the pipeline has been given."""

    number: int
    key: str
    place: str
    name: str | None
    size: int
    answers: list[str]


def model_digest(name: str) -> str:
    """Of a local model's weights, which can change under its name."""
    weights = Path(checkpoint_path(name), "model.safetensors")
    return digest("", weights.read_bytes()) if weights.is_file() else name


class Run:
    """One process's part of the work. `failures` has a message for each document that it gave up on, by its key."""

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.failures: dict[str, str] = {}
        self.files = list_files(args.files, self.notify)
        lines = read_text(args.answers).splitlines() if args.answers else []
        self.answers = [line.strip() for line in lines if line.strip()]
        if self.answers and args.turns:
            raise InputError("--answers decides the number of turns, so leave out --turns")
        if self.answers and (len(self.files) > 1 or is_corpus(self.files[0], args.input_format)):
            raise InputError("--answers is for one document; in a JSON Lines corpus, give each line its 'answers'")
        size = sum(Path(path).stat().st_size for path in self.files if os.path.isfile(path))  # noqa: PTH113
        hidden = (not args.output and sys.stdout.isatty()) or not size or None
        self.bar = tqdm(total=size, unit="B", unit_scale=True, delay=3, leave=False, disable=hidden)

    @staticmethod
    def notify(message: str) -> None:
        tqdm.write(f"nextturn ask: {printable(message)}", file=sys.stderr)

    def give_up(self, key: str, place: str, problem: object) -> None:
        self.failures[key] = f"{place}: {problem}"
        self.notify(self.failures[key])

    def documents(self, sources: Iterable[Source], started: deque[Started]) -> Iterator[Document]:
        """The documents that can be read, each noted in `started`."""
        number = 0
        for source in sources:
            try:
                name, document, notes = source.read_with_notes()
                document = document.with_answers(self.answers) if self.answers else document
                if not document.passages:
                    raise InputError(BARREN)
            except InputError as error:
                self.give_up(source.key, source.place, error)
                self.bar.update(source.size)
                continue
            for note in notes:
                self.notify(note)
            given = zip(document.passages, document.answers or [], strict=False)
            answers = [span.of(passage.text) for passage, spans in given for span in spans]
            started.append(Started(number, source.key, source.place, name, source.size, answers))
            number += 1
            yield document

    def converse(self, sources: Iterable[Source]) -> Iterator[tuple[Started, Record]]:
        """Each conversation, in order, with its document. Its `source` is the document's own id, if it has one."""
        args, started = self.args, deque[Started]()
        documents = self.documents(sources, started)
        if (first := next(documents, None)) is None:  # a mistake is reported before a model is loaded
            return
        asker = pipeline("ask", args.model, args.dtype)
        results = asker.stream_all(
            chain([first], documents), args.turns, standalone=args.standalone, min_score=args.min_score
        )
        for number, conversations in groupby(results, lambda result: result[0]):
            while (job := started.popleft()).number < number:
                self.give_up(job.key, job.place, UNSURE)
            made, left = list[str](), job.size
            for _, conversation in conversations:
                made += [turn["answer"] for turn in conversation["turns"]]
                self.bar.update(step := min(left, len(conversation["passage"])))
                left -= step
                yield job, {"source": job.name, **conversation}
            self.bar.update(left)
            if len(made) < (wanted := len(job.answers) or args.turns or 0):
                missed = ", ".join(repr(answer) for answer in job.answers if answer not in made)
                reason = f"no good question for {missed}" if missed else "no more good, new questions"
                self.notify(f"{job.place}: {len(made)} of {wanted} turns; the model found {reason}; {LOWER}")
        for job in started:
            self.give_up(job.key, job.place, UNSURE)

    def write(self, placed: Iterable[tuple[str, Record]]) -> Iterator[str]:
        """The output's text, from each conversation with its document's place. It is nothing if there is none."""
        counts: Counter[str] = Counter()

        def numbered(place: str, record: Record) -> Record:
            source = record["source"] or place
            counts[source] += 1
            return {"id": f"{source}#{counts[source]}", **record, "source": source}

        kind = self.args.format or SUFFIXES.get(Path(self.args.output or "").suffix.lower(), "text")
        records = starmap(numbered, placed)
        if (first := next(records, None)) is not None:
            yield from WRITERS[kind](chain([first], records))

    def to_standard_output(self) -> None:
        results = self.converse(find_sources(self.files, self.args.input_format))
        for text in self.write((job.place, record) for job, record in results):
            print(text, end="", flush=True)

    def to_file(self, output: Path, team: PartialState | None) -> None:
        """Do this process's share of what is left. The first process then writes the output, in the input's order."""
        settings = {f"--{name}": getattr(self.args, name) for name in ("dtype", "turns", "standalone")}
        settings |= {"--answers": self.answers, "--input-format": self.args.input_format}
        settings["--min-score"] = self.args.min_score
        settings["model"] = model_digest(self.args.model or DEFAULT_MODEL)
        with naming(str(output)):
            journal = Journal(output, settings)
        index, count = (team.process_index, team.num_processes) if team else (0, 1)
        places: dict[str, str] = {}

        def share() -> Iterator[Source]:
            for number, source in enumerate(find_sources(self.files, self.args.input_format)):
                places[source.key] = source.place
                if number % count == index and source.key not in journal.done:
                    yield source
                else:
                    self.bar.update(source.size)

        if journal.done and not index:
            self.notify(f"continuing an unfinished run, with {len(journal.done)} documents done")
        try:
            for key, results in groupby(self.converse(share()), lambda result: result[0].key):
                conversations = [record for _, record in results]
                with naming(str(output)):
                    journal.add(key, conversations=conversations)
            with naming(str(output)):
                self.gather(journal, places, team)
        finally:
            if not team:
                journal.remove_if_empty()

    def gather(self, journal: Journal, places: dict[str, str], team: PartialState | None) -> None:
        if team:
            for key, message in self.failures.items():
                journal.add(key, error=message)
            team.wait_for_everyone()
            if not team.is_main_process:
                self.failures.clear()  # or the launcher would stop the process that writes the output
                return
        journal.scan()
        missing = [key for key in places if key not in journal.done]
        errors = journal.errors | self.failures
        if any(key not in errors for key in missing):
            raise InputError(f"copy the other machines' files into {journal.folder} here, and repeat the command")
        self.failures = {key: errors[key] for key in missing}
        if done := [key for key in places if key in journal.done]:
            journal.publish(self.write((places[key], record) for key in done for record in journal.conversations(key)))


def ask(args: Namespace) -> None:
    args.output = None if args.output == "-" else args.output
    if not args.format and (suffix := Path(args.output or "").suffix.lower()) in (".doc", ".docx", ".pdf", ".xlsx"):
        raise InputError(f"{suffix} files cannot be written; use .html, which prints as a worksheet, or .csv")
    is_launched = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ
    if is_launched and (not args.output or "-" in args.files):
        raise InputError("several processes need files to read and an --output to write")
    run = Run(args)
    with run.bar:
        if args.output:
            team = PartialState(cpu=True, timeout=timedelta(days=30)) if is_launched else None
            run.to_file(Path(args.output), team)
        else:
            run.to_standard_output()
    if len(run.failures) > 1:
        raise InputError(f"{len(run.failures):,} documents were skipped")
    if run.failures:
        sys.exit(2)

"""`nextturn sheet` and `nextturn ratings`: rating sheets as CSV files, each with a key that the raters do not get."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import regex

from ..datasets_scripts.files import naming, read_text, write_new
from ..datasets_scripts.own_data import check_predictions, csv_records, plain, read_rows
from ..evaluation.ratings import CHAT_CRITERIA, QUESTION_CRITERIA, SCALE, Item, Rating, blind_items, report
from ..rows import InputError, Row
from .writers import as_scores, csv_line

# A spreadsheet would cut a longer cell, or break its line.
MAX_CELL_CHARACTERS = 32_000
SHOWN_TURNS = 6
SCALE_NOTE = f" ({SCALE[0]}-{SCALE[-1]})"


def check_distinct(paths: Sequence[str]) -> None:
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("the same file is given twice")


def sheet_lines(items: Sequence[Item], rows: Sequence[Row], names: Sequence[str]) -> Iterator[str]:
    are_questions, criteria = names == QUESTION_CRITERIA, [name + SCALE_NOTE for name in names]
    yield "\ufeff" + csv_line(["id", "passage", "history", "turn", *["answer"] * are_questions, *criteria])
    for item in items:
        row = rows[item.place]
        history = " ▸ ".join((row.get("history") or [])[-SHOWN_TURNS:])
        cells = [item.id, row.get("passage") or "", history, item.turn, *[row.get("answer") or ""] * are_questions]
        if max(map(len, cells)) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"row {item.place + 1} has a text of over {MAX_CELL_CHARACTERS:,} characters, too long for a cell"
            )
        yield csv_line([*cells, *[""] * len(criteria)])


def sheet(args: Namespace) -> None:
    check_distinct(args.files)
    output = Path(args.output)
    if output.suffix.lower() != ".csv":
        raise InputError("--output must be a .csv file")
    systems = {path: read_rows(path, ["target"] * args.targets, split="test") for path in args.files}
    for path, rows in systems.items():
        check_predictions(path, rows, "`nextturn predict` writes such files")
    rows = systems[args.files[0]]
    if args.targets:
        systems["(targets)"] = [{**row, "prediction": row["target"]} for row in rows]
    if len(systems) < 2:
        raise InputError("a sheet compares two or more systems: give another file, or --targets")
    items = blind_items(systems, args.rows, args.seed)
    key = output.with_suffix(".key.json")
    criteria = QUESTION_CRITERIA if any(row.get("answer") for row in rows) else CHAT_CRITERIA
    text = json.dumps({"criteria": criteria, "items": [item._asdict() for item in items]}, indent=1)
    write_new({output: "".join(sheet_lines(items, rows, criteria)).encode(), key: text.encode()})
    print(f"nextturn sheet: {len(items)} turns; give each rater a copy of {output}, and keep {key}", file=sys.stderr)


def read_key(path: str) -> tuple[dict[str, Item], list[str]]:
    text = read_text(path)
    try:
        key = json.loads(text)
        return {item["id"]: Item(**item) for item in key["items"]}, key["criteria"]
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path}: not a sheet's key; that is the .key.json file, and it comes first") from None


def read_sheet(path: str, items: Mapping[str, Item], names: Sequence[str]) -> Iterator[Rating]:
    """A rater may sort the lines, add columns and leave cells blank."""
    criteria = {plain(name + note): name for name in names for note in ("", SCALE_NOTE)}
    seen = set()
    for place, record in csv_records(path):
        if missing := set(names).difference(criteria.get(plain(column)) for column in record):
            raise InputError(f"{path}: its first line has no column {min(missing)!r}")
        cells = {plain(name): cell.strip() for name, cell in record.items() if cell}
        with naming(place):
            if (item := items.get(cells.get("id", ""))) is None:
                raise InputError("its 'id' is not in the key" if "id" in cells else "it has no 'id'")
            if item.id in seen:
                raise InputError(f"{item.id} stands twice; give each rater a file of their own")
            seen.add(item.id)
            for column in filter(cells.get, criteria):
                value = regex.sub(r"[.,]0+\Z", "", cells[column])
                if value not in map(str, SCALE):
                    raise InputError(f"{criteria[column]} must be 1, 2 or 3, not {cells[column]!r}")
                yield Rating(path, item, criteria[column], int(value))


def ratings(args: Namespace) -> None:
    check_distinct(args.sheets)
    (items, criteria), found = read_key(args.key), []
    for path in args.sheets:
        if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: save the sheet as CSV, in UTF-8")
        if not (own := list(read_sheet(path, items, criteria))):
            raise InputError(f"{path}: no rating is filled in")
        found += own
    print(as_scores({"raters": len(args.sheets), "criteria": report(found)}))

"""The user's own data as rows, from JSON Lines, JSON, CSV, a dataset's folder or the Hub."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import regex

from ..rows import FIELDS, MAX_CHARACTERS, InputError, Row, check_row, first_line, nearest
from .files import naming, parse_line, read_text, stream_lines
from .records import record_rows

Records = Iterator[tuple[str, Any]]  # each with its place
HUB_ID = regex.compile(r"\w[\w.-]*/(?!.*\.(?:jsonl?|[ct]sv|txt)$)[\w.-]+")
SEPARATORS = ",;\t|"


def plain(name: str) -> str:
    return regex.sub(r"[\s_-]+", "_", name.strip().lower())


def jsonl_records(path: str) -> Records:
    with naming(path):
        lines = list(stream_lines(path))
    for number, line in lines:
        with naming(place := f"{path}, line {number}"):
            record = parse_line(line)
        yield place, record


def json_records(path: str) -> Records:
    """A list of records, which CoQA and SQuAD keep under `data`."""
    try:
        value = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # `datasets` writes JSON Lines under this name
            return jsonl_records(path)
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}, column {error.colno})") from None
    if isinstance(value, dict):
        value = value["data"] if isinstance(value.get("data"), list) else [value]
    records = value if isinstance(value, list) else [value]
    return ((f"{path}, record {number}", record) for number, record in enumerate(records, 1))


def csv_records(path: str) -> Records:
    text = regex.sub(r"\Asep=.(?=\n)", "", read_text(path))  # Excel's hint
    first = regex.search(rf"[^\s{SEPARATORS}].*", text)
    separator = max(SEPARATORS, key=(first[0] if first else "").count)
    csv.field_size_limit(MAX_CHARACTERS)
    table = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    try:
        for number, cells in enumerate(table, 1):
            if not any(map(str.strip, cells)):
                continue
            if not header:
                header = [plain(name) if plain(name) in FIELDS else name.strip() for name in cells]
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{path}: two columns are named {twice[0]!r}")
            elif any(map(str.strip, cells[len(header) :])):
                raise InputError(f"{path}, row {number}: more cells than the first row, {header}, has names for")
            else:
                padded = zip(header, [*cells, *[""] * len(header)], strict=False)
                yield f"{path}, row {number}", {name: cell if cell.strip() else None for name, cell in padded if name}
    except csv.Error as error:
        raise InputError(f"{path}, line {table.line_num}: not CSV ({error}); look for a stray quotation mark") from None


def typed(row: dict[str, Any]) -> dict[str, Any]:
    """A CSV row, whose cells are all text, with its number and its list."""
    if (start := row.get("answer_start")) and (digits := regex.fullmatch(r"\s*(\d+)(?:[.,]0+)?\s*", start)):
        row["answer_start"] = int(digits[1])
    if history := row.get("history"):
        try:
            row["history"] = json.loads(history) if history.lstrip().startswith("[") else history.splitlines()
        except json.JSONDecodeError:
            raise InputError("'history' must be a JSON list, or have one turn on each line") from None
    return row


def dataset_records(name: str, split: str) -> Records:
    import datasets  # it takes a second, which a file should not cost

    try:
        records = datasets.load_dataset(name, split=split)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{name}: no such file, and not a dataset that loads: {first_line(error)}") from None
    return ((f"{name}, record {number}", record) for number, record in enumerate(records, 1))


def renamed(record: Any, columns: Mapping[str, str]) -> Any:
    """`columns` gives, for some of our fields, the user's name for it."""
    if not columns or not isinstance(record, Mapping):
        return record
    names = {plain(name): name for name in record}
    if absent := [column for column in columns.values() if plain(column) not in names]:
        raise InputError(f"no column {absent[0]!r}; did you mean {nearest(absent[0], record)!r}?")
    taken = {field: names[plain(column)] for field, column in columns.items()}
    others = {name: value for name, value in record.items() if name not in taken.values()}
    return others | {field: record[name] for field, name in taken.items()}


def read_groups(
    name: str, required: Iterable[str] = (), columns: Mapping[str, str] | None = None, split: str = "train"
) -> list[Sequence[Row]]:
    """The checked rows of each record. `split` is for a folder or a Hub id."""
    for field in columns or {}:
        if field not in (fields := [*FIELDS, "messages", "prediction"]):
            raise InputError(f"columns: unknown field {field!r}; did you mean {nearest(field, fields)!r}?")
    path = Path(name)
    is_table = path.suffix.lower() in (".csv", ".tsv")
    if path.is_dir() or (HUB_ID.fullmatch(name) and not path.exists()):
        records = dataset_records(name, split)
    else:
        records = (csv_records if is_table else json_records if path.suffix.lower() == ".json" else jsonl_records)(name)

    groups: list[Sequence[Row]] = []
    for place, record in records:
        with naming(place):
            record = renamed(record, columns or {})
            groups.append(record_rows(typed(record) if is_table else record))
            for row in groups[-1]:
                if isinstance(row, Mapping) and row.keys().isdisjoint(["passage", "history"]):
                    check_row({**row, "history": [""]})  # a misspelt name is the better message
                    raise InputError(f"no 'passage' or 'history' among {list(row)}; say which it is with --columns")
                check_row(row, required)
    if not any(groups):
        problem = "no conversation has a reply from the assistant, and no question an answer" if groups else "no rows"
        raise InputError(f"{name}: {problem}")
    return groups


def read_rows(
    name: str, required: Iterable[str] = (), columns: Mapping[str, str] | None = None, split: str = "train"
) -> list[Row]:
    return [row for rows in read_groups(name, required, columns, split) for row in rows]

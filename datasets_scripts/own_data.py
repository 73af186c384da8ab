"""The user's own data as rows, from JSON Lines, JSON, CSV, a dataset's folder or the Hub."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import regex

from ..rows import FIELDS, MAX_CHARACTERS, InputError, Row, check_row, first_line, nearest
from .files import naming, parse_json, parse_line, read_text, stream_lines
from .records import record_rows

Records = Iterator[tuple[str, Any]]  # each with its place
HUB_ID = regex.compile(r"\w[\w.-]*/(?!.*\.(?:jsonl?|[ct]sv|txt)$)[\w.-]+")
SEPARATORS = ",;\t|"
KNOWN = (*FIELDS, "messages", "prediction")
LIST = regex.compile(r"""\s*\[\s*["'{\]]""")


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
    text = read_text(path)
    try:
        with naming(path):
            value = parse_json(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # `datasets` writes JSON Lines under this name
            return jsonl_records(path)
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}, column {error.colno})") from None
    if isinstance(value, dict):
        value = value["data"] if isinstance(value.get("data"), list) else [value]
    records = value if isinstance(value, list) else [value]
    return ((f"{path}, record {number}", record) for number, record in enumerate(records, 1))


def csv_table(path: str) -> list[list[str]]:
    text = regex.sub(r"\Asep=.(?=\r?\n)", "", read_text(path, newline=""))  # Excel's hint
    header = regex.search(rf"[^\s{SEPARATORS}][^\r\n]*", text)
    separator = max(SEPARATORS, key=regex.sub(r'"[^"]*"', "", header[0] if header else "").count)
    csv.field_size_limit(MAX_CHARACTERS)
    table = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return list(table)
    except csv.Error as error:
        if separator == "\t":  # such files are often written with no quoting
            return [line.split("\t") for line in regex.split(r"\r\n?|\n", text)]
        raise InputError(f"{path}, line {table.line_num}: not CSV ({error}); look for a stray quotation mark") from None


def csv_records(path: str) -> Records:
    header: list[str] = []
    for number, cells in enumerate(csv_table(path), 1):
        if not any(map(str.strip, cells)):
            continue
        if not header:
            header = [plain(name) if plain(name) in KNOWN else name.strip() for name in cells]
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path}: two columns are named {twice[0]!r}")
        elif any(map(str.strip, cells[len(header) :])):
            raise InputError(f"{path}, row {number}: more cells than the first row, {header}, has names for")
        else:
            padded = zip(header, [*cells, *[""] * len(header)], strict=False)
            yield f"{path}, row {number}", {name: cell if cell.strip() else None for name, cell in padded if name}


def with_whole_start(row: Any) -> Any:
    """CSV has an offset as text, and pandas writes it as 10.0."""
    start = row.get("answer_start") if isinstance(row, Mapping) else None
    digits = isinstance(start, str | float) and regex.fullmatch(r"\s*(\d{1,12})(?:[.,]0)?\s*", str(start))
    return {**row, "answer_start": int(digits[1])} if digits else row


def with_lists(row: dict[str, Any]) -> dict[str, Any]:
    """A CSV row, with the lists that its cells hold as text."""
    for field in filter(row.get, ("history", "messages")):
        try:
            row[field] = parse_json(row[field]) if LIST.match(row[field]) else row[field].splitlines()
        except json.JSONDecodeError:
            raise InputError(f"{field!r} is not a JSON list, which has its strings in double quotes") from None
    return row


def dataset_records(name: str, split: str) -> Records:
    import datasets  # it takes a second, which a file should not cost

    try:
        records = datasets.load_dataset(name, split=split)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{name}: no such file, and not a dataset that loads: {first_line(error)}") from None
    return ((f"{name}, record {number}", record) for number, record in enumerate(records, 1))


def renamed(records: Records, columns: Mapping[str, str]) -> Records:
    """`columns` gives, for some of our fields, the user's name for it."""
    found = list(records)
    names = {plain(name): name for _, record in found if isinstance(record, Mapping) for name in record}
    for field, column in columns.items():
        if field not in KNOWN:
            raise InputError(f"columns: unknown field {field!r}; did you mean {nearest(field, KNOWN)!r}?")
        if names and plain(column) not in names:
            raise InputError(f"columns: no column {column!r}; did you mean {nearest(column, names.values())!r}?")
    taken = {field: names.get(plain(column)) for field, column in columns.items()}
    for place, record in found:
        if isinstance(record, Mapping):
            others = {name: value for name, value in record.items() if name not in taken.values()}
            record = others | {field: record.get(name) for field, name in taken.items()}
        yield place, record


def read_groups(
    name: str, required: Iterable[str] = (), columns: Mapping[str, str] | None = None, split: str = "train"
) -> list[Sequence[Row]]:
    """The checked rows of each record. `split` is for a folder or a Hub id."""
    path = Path(name)
    is_table = path.suffix.lower() in (".csv", ".tsv")
    if path.is_dir() or (HUB_ID.fullmatch(str(name)) and not path.exists()):
        records = dataset_records(name, split)
    else:
        records = (csv_records if is_table else json_records if path.suffix.lower() == ".json" else jsonl_records)(name)

    groups: list[Sequence[Row]] = []
    for place, record in renamed(records, columns) if columns else records:
        with naming(place):
            groups.append(list(map(with_whole_start, record_rows(with_lists(record) if is_table else record))))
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


def check_predictions(name: str, rows: Iterable[Row], advice: str) -> None:
    for number, row in enumerate(rows, 1):
        if not isinstance(row.get("prediction"), str):
            raise InputError(f"{name}: row {number} has no 'prediction'; {advice}")

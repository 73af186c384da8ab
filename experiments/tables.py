"""Results as Markdown."""

from collections.abc import Mapping


def print_table(rows: Mapping[str, Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} | " + " | ".join(str(row.get(column, "")) for column in columns) + " |")
    print(flush=True)

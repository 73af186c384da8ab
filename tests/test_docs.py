"""The manual's Python snippets run, and the README shows what the command really prints."""

import re
from pathlib import Path

import pytest

from nextturn_command import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("model_cards/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "snippet", [pytest.param(snippet, id=page.name) for page in PAGES for snippet in blocks(page, "python")]
)
def test_snippet_prints_or_saves_something(snippet, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(snippet, {})
    assert (
        capsys.readouterr().out
        if "print(" in snippet
        else [*tmp_path.rglob("model.safetensors"), *tmp_path.glob("*.png")]
    )


def test_the_readmes_commands_are_run_and_print_what_it_shows(monkeypatch, capsys):
    """Nearly: int8 rounds differently from one kind of CPU to another, and a near tie can change later turns."""
    install, ask, demo, tests = "".join(blocks(PAGES[0], "sh")).splitlines()
    # `.ci/run` installs and tests, and `test_demo.py` starts the demo.
    assert (install, demo, tests) == ("./install.sh", ".venv/bin/nextturn demo", "./install.sh dev && .venv/bin/pytest")
    monkeypatch.chdir(ROOT)
    main(ask.split()[1:])
    printed, shown = capsys.readouterr().out.splitlines(), blocks(PAGES[0], "text")[0].splitlines()
    assert len(set(printed) & set(shown)) > 0.6 * len(set(shown))

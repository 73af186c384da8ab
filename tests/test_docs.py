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


def test_the_readmes_output_is_what_the_command_prints(monkeypatch, capsys):
    """Nearly: int8 rounds differently from one kind of CPU to another, and a near tie can change later turns."""
    monkeypatch.chdir(ROOT)
    main(["ask", "examples/lighthouse.txt"])
    printed, shown = capsys.readouterr().out.strip().splitlines(), blocks(PAGES[0], "text")[0].strip().splitlines()
    assert len(printed) == pytest.approx(len(shown), rel=0.2)
    assert len(set(printed) & set(shown)) > 0.6 * len(set(shown))

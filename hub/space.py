"""Pushing the demo as a Space."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, SpaceCardData

from ..loading import BUILT_IN
from ..sharing import code_files
from .uploading import upload, write_requirements

ROOT = Path(__file__).parents[1]
# In a clone, the package's folder also holds the user's runs and files.
PARTS = ("__init__.py", "apps/*.py", "apps/readers/*.py", "datasets_scripts/*.py", "evaluation/*.py", "hub/*.py")
DATA = [each for name in BUILT_IN.values() for each in (f"checkpoints/{name}/*.*", f"model_cards/{name}.md")]
APP = "from nextturn.apps.demo import launch\n\nlaunch(host=None)\n"
ABOUT = (
    "Questions and chat about your documents. The models' terms, in `nextturn/model_cards`, restrict commercial use."
)


def push_space(repo_id: str, **options: Any) -> CommitInfo:
    """Upload the demo with the package and its built-in checkpoints. It takes the options of `push_to_hub`."""

    def fill(folder: Path, repo_id: str) -> None:
        for file in {*code_files(), *(file for pattern in (*PARTS, *DATA) for file in ROOT.glob(pattern))}:
            copy = folder / "nextturn" / file.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (folder / "app.py").write_text(APP)
        write_requirements(folder)
        data = SpaceCardData(
            title="nextturn", sdk="gradio", sdk_version=version("gradio"), python_version="3.11", app_file="app.py"
        )
        (folder / "README.md").write_text(f"---\n{data}\n---\n\n{ABOUT}\n")

    return upload(fill, repo_id, "space", **options)

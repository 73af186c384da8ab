"""One commit to a repo on the Hub."""

import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi
from packaging.requirements import Requirement

from ..repos import Token, open_repo, reporting


def upload(
    fill: Callable[[Path, str], None],
    repo_id: str,
    repo_type: str = "model",
    *,
    private: bool | None = None,
    token: Token = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> CommitInfo:
    """Commit what `fill` writes into an empty folder, given the repo's full id. So nothing else can go up."""
    repo_id = open_repo(repo_id, repo_type, private, token)
    with tempfile.TemporaryDirectory() as name:
        fill(folder := Path(name), repo_id)
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        api = HfApi(token=token)
        where: dict[str, Any] = {"repo_id": repo_id, "repo_type": repo_type}
        with reporting(repo_id):
            if revision and not create_pr and not revision.startswith("refs/"):
                api.create_branch(**where, branch=revision, exist_ok=True)
            return api.create_commit(
                **where,
                operations=[CommitOperationAdd(file.relative_to(folder).as_posix(), file) for file in files],
                commit_message=commit_message or f"Upload the {repo_type}",
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )


def write_requirements(folder: Path, names: Iterable[str] | None = None) -> None:
    """The package's own requirements, or those of them that are named."""
    every = {each.name: each for each in map(Requirement, requires("nextturn") or []) if not each.marker}
    (folder / "requirements.txt").write_text("".join(f"{every[name]}\n" for name in names or every))

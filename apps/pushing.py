"""`nextturn push`: a checkpoint, a corpus or the demo."""

from argparse import Namespace
from pathlib import Path

from ..datasets_scripts.corpora import CORPORA
from ..hub import models
from ..hub.corpora import push_corpus
from ..hub.space import push_space
from ..rows import InputError, nearest
from .commands import require_gradio


def push(args: Namespace) -> None:
    what, private = args.what, not args.public
    is_checkpoint = Path(what, "config.json").is_file()
    if not is_checkpoint and what in CORPORA:
        commit = push_corpus(what, args.repo, args.data_dir, private=private)
    elif not is_checkpoint and what == "demo":
        require_gradio()
        commit = push_space(args.repo, private=private)
    elif not is_checkpoint and "/" not in what and (meant := nearest(what, [*CORPORA, "demo"], cutoff=0.7)):
        raise InputError(f"{what}: no such checkpoint or corpus; did you mean {meant!r}?")
    elif args.data_dir:
        raise InputError("--data-dir is for a corpus")
    else:
        commit = models.push(what, args.repo, private=private)
    print(commit.repo_url)

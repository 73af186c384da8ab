"""Time nextturn beside its peers: `python benchmarks/run.py [--data-dir DIR] [PART...]`, on an idle machine."""

import argparse
import json
import tempfile
from pathlib import Path

import document_chat
import features
import generation
import training
from processes import Remote
from workload import Workload

PARTS = {
    "generation": generation.report,
    "training": training.report,
    "features": features.report,
    "documents": document_chat.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--data-dir", help="folder with coqa-train-v1.0.json (default: download it)")
    parser.add_argument("--rounds", type=int, default=5, help="times that each generator is timed (default: 5)")
    parser.add_argument("--pages", type=int, default=1000, help="the largest input (default: 1000)")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")

    with Remote(Workload, args.data_dir) as workload, tempfile.TemporaryDirectory() as folder:
        print(json.dumps(workload.call("machine")))
        for name in args.parts or PARTS:
            print(f"\n## {name.title()}\n", flush=True)
            PARTS[name](workload, Path(folder), args)


if __name__ == "__main__":
    main()

"""Run by `test_hub.py` where nextturn cannot be imported. It prints what each repo gives, by each way of loading it."""

import json
import runpy
import sys

sys.modules["nextturn"] = None

import torch
from huggingface_hub import snapshot_download
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoProcessor, pipeline


def outputs(name, task, inputs, options, rows):
    processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
    found = {"pipeline": pipeline(task, name, trust_remote_code=True, dtype="float32")(inputs, **options)}
    for auto in (AutoModel, AutoModelForSeq2SeqLM):
        model = auto.from_pretrained(name, trust_remote_code=True)
        found[auto.__name__] = processor.batch_decode(model.generate(**processor(rows), do_sample=False), rows)
    return found, model, processor


def main(cases, rows):
    results = {}
    for repo, (task, inputs, options) in cases.items():
        results[repo], model, processor = outputs(repo, task, inputs, options, rows)
        model(**processor(rows)).loss.backward()
        torch.optim.SGD(model.parameters(), 1e-3).step()
        for part in (model, processor):
            part.save_pretrained(task)
        results[task] = outputs(task, task, inputs, options, rows)[0]

        folder = snapshot_download(repo)
        handler = runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)
        results[f"{repo} handler"] = handler({"inputs": inputs, "parameters": options})
    print(json.dumps(results))


main(*json.load(sys.stdin))

"""Tracing a module into an ONNX Runtime graph whose large linear layers are in 8-bit integers."""

import io
import os
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import nn

# Smaller layers gain nothing.
MIN_WEIGHTS = 100_000
# One row's products are too small for more cores to share.
MAX_THREADS = 4


def open_session(graph: bytes, threads: int) -> Any:
    """ONNX Runtime reports its use to its makers, unless it is told not to before it is imported."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_module("onnxruntime")  # transformers runs the import statements that it finds in remote code
    onnxruntime.disable_telemetry_events()  # in case the program has imported it already
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores between runs
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def largest_weight() -> int:
    """An x86 CPU without VNNI adds pairs of products in 16 bits, which weights of 8 bits would overflow."""
    has = torch.cpu.get_capabilities().get
    return 63 if has("sse2") and not (has("avx512_vnni") or has("avx_vnni")) else 127


class Int8Product(torch.autograd.Function):
    """Stands for one of ONNX Runtime's int8 products while tracing, which needs only the result's shape."""

    @staticmethod
    def forward(context: Any, states: torch.Tensor, weight: torch.Tensor, *unused: torch.Tensor) -> torch.Tensor:
        return states.new_zeros(*states.shape[:-1], weight.shape[1])

    @staticmethod
    def symbolic(graph: Any, states: Any, weight: Any, scales: Any, bias: Any = None) -> Any:
        """With `bias`, it finds the range of `states` itself. Without, they must lie between -1 and 1."""

        def constant(value: float, dtype: torch.dtype) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value, dtype=dtype))

        zero = constant(0, torch.int8)
        if bias is not None:
            product = graph.op("com.microsoft::DynamicQuantizeMatMul", states, weight, scales, zero, bias)
        else:
            step, middle = constant(1 / 127, torch.float32), constant(128, torch.uint8)
            rounded = graph.op("QuantizeLinear", states, step, middle)
            product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, weight, step, scales, middle, zero)
        return product.setType(states.type().with_sizes([None] * states.type().dim()))


class Int8Linear(nn.Module):
    """A linear layer with a scale for each output. The input has one scale or, if `per_vector`, one for each vector."""

    def __init__(self, linear: nn.Linear, per_vector: bool) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scales = nn.Buffer(weight.abs().amax(1).clamp(min=1e-20) / largest_weight())
        self.weight = nn.Buffer((weight / self.scales[:, None]).round_().to(torch.int8).T.contiguous())
        self.bias = nn.Buffer(torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach())
        self.per_vector = per_vector

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        if not self.per_vector:
            return Int8Product.apply(states, self.weight, self.scales, self.bias)
        largest = states.abs().amax(-1, keepdim=True) + 1e-20
        return Int8Product.apply(states / largest, self.weight, self.scales) * largest + self.bias


def replace_linears(module: nn.Module, per_vector: bool) -> None:
    """Layers that widen their input always scale each vector, because there it costs next to nothing."""
    for name, child in list(module.named_modules()):
        if type(child) is nn.Linear and child.weight.numel() >= MIN_WEIGHTS:
            module.set_submodule(name, Int8Linear(child, per_vector or child.out_features > child.in_features))


class Graph:
    """Computes what `module` does, on inputs of any size. A call takes the cores that torch has in its thread."""

    def __init__(self, module: nn.Module, examples: Sequence[torch.Tensor]) -> None:
        names = [f"input_{index}" for index in range(len(examples))]
        exported = io.BytesIO()
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            # The newer exporter takes longer than answering a whole document does.
            torch.onnx.export(
                module.eval(),
                tuple(examples),
                exported,  # type: ignore[arg-type]
                dynamo=False,
                input_names=names,
                dynamic_axes={name: list(range(example.ndim)) for name, example in zip(names, examples, strict=True)},
                opset_version=20,
                do_constant_folding=False,
            )
        graph = exported.getvalue()
        # A session's threads do not survive a fork, so each process has its own.
        self.session = cache(lambda threads, process: open_session(graph, threads))
        self.used = {read.name: names.index(read.name) for read in self.session(1, os.getpid()).get_inputs()}

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        session = self.session(min(MAX_THREADS, torch.get_num_threads()), os.getpid())
        outputs = session.run(None, {name: inputs[index].numpy() for name, index in self.used.items()})
        return list(map(torch.from_numpy, outputs))

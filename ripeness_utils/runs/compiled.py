"""Trained networks under ONNX Runtime, which starts without torch and is quicker on a CPU."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import nn

    from ..network import ImageModel

LARGEST = 50_000_000  # parameters; a VGG would take longer to compile than it saves
SLOWER = "So torch runs the networks, which gives the same grades more slowly."


class Runnable(Protocol):
    """A torch module or its ONNX program: from named arrays to arrays."""

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]: ...


class Predictor(Protocol):
    """A trained network, compiled or not: from N × H × W × 3 bytes to its `outputs`."""

    size: int

    def infer(self, pixels: np.ndarray) -> list[np.ndarray]: ...


class Program:
    """It keeps to one core: a thread per photo beats several on one small network."""

    def __init__(self, program: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(program, options, ["CPUExecutionProvider"])

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {k: np.asarray(v, order="C") for k, v in inputs.items()})


class Compiled(Program):
    def __init__(self, program: bytes, size: int) -> None:
        super().__init__(program)
        self.size = size

    def infer(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self.run(pixels=pixels)


class ExportFailed(Exception):
    """Users choose their own backbones and write their own heads, and not all can be exported."""


def is_worth_compiling(network: "nn.Module") -> bool:
    return sum(p.numel() for p in network.parameters()) <= LARGEST


def compile_module(
    module: "nn.Module",
    samples: Sequence[Mapping[str, np.ndarray]],
    free_axes: Mapping[str, Sequence[int]],
    outputs: Sequence[str] | None = None,
) -> bytes:
    """An ONNX program that was seen to give the module's own outputs for the `samples`."""
    import torch

    tensors = [{name: torch.tensor(value) for name, value in each.items()} for each in samples]
    free = {
        name: dict.fromkeys(free_axes.get(name, ()), torch.export.Dim.AUTO) for name in samples[0]
    }
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            exported: Any = torch.onnx.export(
                module.eval(),
                tuple(tensors[0].values()),
                input_names=list(free),
                output_names=outputs,
                dynamic_shapes=list(free.values()),
                verbose=False,
            )
            expected = [module(*inputs.values()) for inputs in tensors]
        for node in exported.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this computer
        compiled = Program(program := exported.model_proto.SerializeToString())
        for inputs, theirs in zip(samples, expected, strict=True):
            if not all(map(_agree, compiled.run(**inputs), (each.numpy() for each in theirs))):
                raise ValueError("the exported network gives other answers")
    except Exception as error:
        cause = error.__cause__ or error  # the exporter wraps it in a page of advice
        summary = f"{type(cause).__name__}: {cause}".splitlines()[0][:160]
        raise ExportFailed(f"The export to ONNX failed ({summary}).") from error
    return program


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """A crop's byte may be rounded the other way, which moves a score by some thousandths."""
    slack = 1 if theirs.dtype == np.uint8 else 0.02 * max(np.abs(theirs).max(), 1)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, slack)


def compile_network(network: "ImageModel") -> bytes:
    import torch

    from ..network import to_images

    class FromPixels(torch.nn.Module):
        def __init__(self, model: "ImageModel") -> None:
            super().__init__()
            self.network = model

        def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return self.network.outputs(to_images(pixels))

    noise = np.random.default_rng(0).integers(0, 256, (3, network.size, network.size, 3), np.uint8)
    samples = [{"pixels": noise[:2]}, {"pixels": noise}]
    return compile_module(FromPixels(network), samples, {"pixels": [0]})


def fastest_predictor[T: "nn.Module", U](
    network: T, device: str, compiled: Callable[[], U]
) -> T | U:
    """For thousands of photos, read in threads."""
    try:
        if device == "cpu" and is_worth_compiling(network):
            return compiled()
    except ExportFailed as error:
        print(f"Note: {error} {SLOWER}", file=sys.stderr)
    return network.to(device)

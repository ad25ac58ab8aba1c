"""Trained networks under ONNX Runtime, which starts without torch and is quicker on a CPU."""

import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from ..network import ImageModel

LARGEST = 50_000_000  # parameters; a VGG would take longer to compile than it saves
SLOWER = "So torch runs the networks, which gives the same grades more slowly."


class Predictor(Protocol):
    """A trained network, compiled or not: from N × H × W × 3 bytes to its `outputs`."""

    size: int

    def infer(self, pixels: np.ndarray) -> list[np.ndarray]: ...


class Compiled:
    """It keeps to one core: a thread per batch of photos beats several on one small network."""

    def __init__(self, program: bytes, size: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(program, options, ["CPUExecutionProvider"])
        self.size = size

    def infer(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"pixels": np.ascontiguousarray(pixels)})


class ExportFailed(Exception):
    """Users choose their own backbones and write their own heads, and not all can be exported."""


def is_worth_compiling(network: "ImageModel") -> bool:
    return sum(p.numel() for p in network.parameters()) <= LARGEST


def compile_network(network: "ImageModel") -> bytes:
    """An ONNX program that was seen to give the network's own outputs."""
    noise = np.random.default_rng(0)
    samples = [noise.integers(0, 256, (3, side, side, 3), np.uint8) for side in network.sides]
    try:
        program = _exported(network, samples[0][:2])
        compiled = Compiled(program, network.size)
        for pixels in samples:
            for ours, theirs in zip(compiled.infer(pixels), network.infer(pixels), strict=True):
                if not np.allclose(ours, theirs, 1e-3, 1e-3 * np.abs(theirs).max()):
                    raise ValueError("the exported network gives other answers")
    except Exception as error:
        cause = error.__cause__ or error  # the exporter wraps it in a page of advice
        summary = f"{type(cause).__name__}: {cause}".splitlines()[0][:160]
        raise ExportFailed(f"The export to ONNX failed ({summary}).") from error
    return program


def _exported(network: "ImageModel", pixels: np.ndarray) -> bytes:
    import torch

    from ..network import to_images

    class FromPixels(torch.nn.Module):
        def __init__(self, model: "ImageModel") -> None:
            super().__init__()
            self.network = model

        def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return self.network.outputs(to_images(pixels))

    free_axes = (0, 1, 2) if len(network.sides) > 1 else (0,)  # photos, height and width
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        exported = torch.onnx.export(
            FromPixels(network).eval(),
            (torch.from_numpy(pixels),),
            input_names=["pixels"],
            dynamic_shapes=[dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)],
            verbose=False,
        )
    assert exported is not None
    for node in exported.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    return exported.model_proto.SerializeToString()


def fastest_predictor(
    network: "ImageModel", device: str, program: Callable[[], bytes]
) -> Predictor:
    """For thousands of photos, read in threads."""
    try:
        if device == "cpu" and is_worth_compiling(network):
            return Compiled(program(), network.size)
    except ExportFailed as error:
        print(f"Note: {error} {SLOWER}", file=sys.stderr)
    return network.to(device)

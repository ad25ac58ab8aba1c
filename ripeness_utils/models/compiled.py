"""Trained networks under ONNX Runtime, which starts without torch and is quicker on a CPU."""

import io
import warnings
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from .network import Trunk

LARGEST = 50_000_000  # parameters; a VGG would take longer to compile than it saves


class Reader(Protocol):
    """A trained network, compiled or not: from N × H × W × 3 bytes to its `answer`."""

    size: int

    def read(self, pixels: np.ndarray) -> list[np.ndarray]: ...


class Compiled:
    """It keeps to one core: a thread per batch of photos beats several on one small network."""

    def __init__(self, program: bytes, size: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(program, options, ["CPUExecutionProvider"])
        self.size = size

    def read(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"pixels": np.ascontiguousarray(pixels)})


def compile_network(network: "Trunk") -> bytes | None:
    """None unless the program is seen to answer as the network does. Readers choose their own
    backbones and write their own heads, and not all of those can be exported."""
    import torch

    if sum(p.numel() for p in network.parameters()) > LARGEST:
        return None
    noise, program = np.random.default_rng(0), io.BytesIO()
    trials = [noise.integers(0, 256, (3, side, side, 3), np.uint8) for side in network.sides]
    free = {0: "photos"} | ({1: "height", 2: "width"} if len(trials) > 1 else {})
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                network.answering(),
                (torch.from_numpy(trials[0][:2]),),
                program,  # type: ignore[arg-type]
                input_names=["pixels"],
                dynamic_axes={"pixels": free},
                dynamo=False,  # the newer exporter takes ten times as long, for the same speed
            )
        compiled = Compiled(program.getvalue(), network.size)
        for pixels in trials:
            for ours, theirs in zip(compiled.read(pixels), network.read(pixels), strict=True):
                np.testing.assert_allclose(ours, theirs, 1e-3, 1e-3 * np.abs(theirs).max())
    except Exception:
        return None
    return program.getvalue()


def quickest(network: "Trunk", device: str) -> Reader:
    """For thousands of photos, read in threads."""
    program = compile_network(network) if device == "cpu" else None
    return Compiled(program, network.size) if program else network.to(device)

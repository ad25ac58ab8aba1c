"""Storing a graph's large weights in 8 bits. The sums are still done in 32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LARGE = 40_000  # numbers; the small layers hold few of them, and suffer most from rounding


def quantised(graph: bytes) -> bytes:
    """Each output channel has a scale of its own."""
    model = onnx.load_from_string(graph)
    stored, restoring = [], []
    for tensor in model.graph.initializer:
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype != np.float32 or weights.ndim < 2 or weights.size < LARGE:
            stored.append(tensor)
            continue
        largest = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
        scale = largest.clip(min=1e-20) / np.float32(127)
        stored += [
            numpy_helper.from_array((weights / scale).round().astype(np.int8), f"{name}.steps"),
            numpy_helper.from_array(scale, f"{name}.scale"),
        ]
        restoring += [
            helper.make_node("Cast", [f"{name}.steps"], [f"{name}.floats"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}.floats", f"{name}.scale"], [name]),
        ]
    old = model.graph
    nodes = [*restoring, *old.node]
    model.graph.CopyFrom(
        helper.make_graph(nodes, old.name, old.input, old.output, stored, value_info=old.value_info)
    )
    return model.SerializeToString()

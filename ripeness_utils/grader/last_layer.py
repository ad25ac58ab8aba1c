"""A grader's last layer, from its features to its logits. It is all that adapting changes.

The features are a 1, the log of each grade's probability, the peel's L*a*b*, and the networks' own.
"""

from collections.abc import Mapping

import numpy as np

from ..common.errors import WorkbookError
from .spec import Spec

WEIGHT, THRESHOLD = "last_weight", "threshold"  # their names in the graph


def first_weight(spec: Spec, features: int) -> np.ndarray:
    """Before any adapting, it only applies the temperature."""
    return np.eye(features, len(spec.grades), -1, np.float32) / np.float32(
        spec.calibration.temperature
    )


def with_arrays(graph: bytes, arrays: Mapping[str, np.ndarray]) -> bytes:
    """It takes a second, where exporting the graph again takes a minute or two."""
    import onnx

    model = onnx.load_from_string(graph)
    stored = {each.name: each for each in model.graph.initializer}
    if not arrays.keys() <= stored.keys():
        raise WorkbookError("This grader's graph has no last layer to fit. Run its study again.")
    for name, array in arrays.items():
        stored[name].CopyFrom(onnx.numpy_helper.from_array(array, name))
    return model.SerializeToString()

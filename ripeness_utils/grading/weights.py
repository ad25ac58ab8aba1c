"""A saved grader's networks in torch. Grading needs this only where they are not compiled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from safetensors.torch import load_file

from ..errors import refuse_unknown
from ..files import file_digest, write_text
from ..models.autoencoder import build_network
from ..models.heads import HEADS
from ..models.locator import Locator
from ..models.mask_rcnn import build_remover
from ..models.network import Trunk, save_weights
from .almanac import Almanac
from .spec import COMPILED, SPEC, WEIGHTS, Spec


def load_networks(spec: Spec, weights: Path) -> dict[str, Any]:
    refuse_unknown("head in this grader:", [spec.head], HEADS)
    tensors, networks = load_file(weights), dict[str, Trunk]()
    for name, shape in spec.shapes().items():
        if name == "locator":
            networks[name] = Locator(shape.recipe(), len(spec.fruits))
        elif name == "remover":
            networks[name] = build_remover(spec.network.background, shape.recipe())
        else:
            networks[name] = build_network(shape.recipe(), spec.head, len(spec.grades))
        own = {key: tensors[f"{name}.{key}"] for key in networks[name].state_dict()}
        networks[name].load_state_dict(own)
    return networks


def save_networks(
    spec: Spec,
    networks: Mapping[str, Any],
    almanac: Almanac,
    programs: dict[str, bytes],
    folder: Path,
) -> None:
    tensors = {key: torch.tensor(array) for key, array in almanac.arrays().items()}
    for name, network in networks.items():
        tensors |= network.state_dict(prefix=f"{name}.")
    save_weights(tensors, folder / WEIGHTS)
    sealed = spec.model_copy(update={"checksum": file_digest(folder / WEIGHTS)})
    write_text(folder / SPEC, sealed.model_dump_json(indent=2))
    (folder / COMPILED).unlink(missing_ok=True)
    if programs:
        with ZipFile(folder / COMPILED, "w") as archive:
            archive.comment = sealed.checksum.encode()
            for name, program in programs.items():
                archive.writestr(f"{name}.onnx", program)

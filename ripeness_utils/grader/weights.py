"""A saved grader's networks in torch. Grading needs this only where they are not compiled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from safetensors.torch import load_file

from ..common.cache import file_digest
from ..common.errors import WorkbookError
from ..common.files import write_text
from ..common.weights import save_weights
from ..days.predictor import DaysPredictor
from ..heads import HEADS
from ..locate.locator import Locator
from ..locate.mask_rcnn import build_remover
from ..network import ImageModel
from ..parts import BACKBONES, Parts, build_network
from .spec import COMPILED, SPEC, WEIGHTS, Spec


def load_networks(
    spec: Spec, weights: Path, names: list[str], parts: Parts | None
) -> dict[str, Any]:
    tensors, networks = load_file(weights), dict[str, ImageModel]()
    for name in names:
        recipe = spec.shapes()[name].recipe()
        if name == "locator":
            networks[name] = Locator(recipe, len(spec.fruits))
        elif name == "remover":
            networks[name] = build_remover(spec.network.background, recipe)
        elif parts or _is_built_in(spec):
            networks[name] = build_network(recipe, spec.head, len(spec.grades), parts=parts)
        else:
            raise WorkbookError(
                f"This grader's head or backbone is its maker's own ({spec.head} on "
                f"{recipe.backbone}), so it needs a whole {COMPILED} beside {SPEC}. "
                "Copy it again, or run the study again. Its model card says if the export failed."
            )
        own = {key: tensors[f"{name}.{key}"] for key in networks[name].state_dict()}
        networks[name].load_state_dict(own)
    return networks


def _is_built_in(spec: Spec) -> bool:
    import timm

    backbone = spec.network.backbone
    return spec.head in HEADS and (backbone in BACKBONES or timm.is_model(backbone))


def save_networks(
    spec: Spec,
    networks: Mapping[str, Any],
    days_predictor: DaysPredictor,
    programs: dict[str, bytes],
    folder: Path,
) -> None:
    tensors = {key: torch.tensor(array) for key, array in days_predictor.arrays().items()}
    for name, network in networks.items():
        tensors |= network.state_dict(prefix=f"{name}.")
    save_weights(tensors, folder / WEIGHTS)
    saved = spec.model_copy(update={"checksum": file_digest(folder / WEIGHTS)})
    write_text(folder / SPEC, saved.model_dump_json(indent=2))
    (folder / COMPILED).unlink(missing_ok=True)
    if programs:
        with ZipFile(folder / COMPILED, "w") as archive:
            archive.comment = saved.checksum.encode()
            for name, program in programs.items():
                archive.writestr(f"{name}.onnx", program)

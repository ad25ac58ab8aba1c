"""A saved grader's networks in torch. Grading needs this only where they are not compiled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from ..common.errors import WorkbookError
from ..common.files import write_bytes
from ..common.weights import save_weights
from ..days.predictor import DaysPredictor
from ..heads import HEADS
from ..locate.detector import Detector
from ..locate.mask_rcnn import build_remover
from ..locate.segmenter import Segmenter
from ..locate.verifier import Verifier
from ..parts import BACKBONES, Parts, build_network
from .last_layer import WEIGHT
from .novelty import Novelty
from .spec import COMPILED, GRAPH, SPEC, WEIGHTS, Spec, save_spec


def load_networks(
    spec: Spec, folder: Path, names: list[str], parts: Parts | None
) -> dict[str, Any]:
    tensors = load_file(folder / WEIGHTS)
    networks: dict[str, Any] = {WEIGHT: tensors[WEIGHT]} if WEIGHT in tensors else {}
    for name in names:
        prefix = f"{name}."
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        if name == "novelty":
            network = _build(spec, "members.0", parts)
            networks[name] = Novelty(network, own["prototypes"], own["limit"])
        else:
            networks[name] = _build(spec, name, parts)
        networks[name].load_state_dict(own)
    return networks


def _build(spec: Spec, name: str, parts: Parts | None) -> Any:
    recipe = spec.shapes()[name].recipe()
    if name == "locator":
        return (Segmenter if spec.format == 2 else Detector)(recipe, len(spec.fruits))
    if name == "verifier":
        return Verifier(recipe, len(spec.fruits))
    if name == "remover":
        return build_remover(spec.network.background, recipe)
    if parts or _is_built_in(spec):
        return build_network(recipe, spec.head, len(spec.grades), parts=parts)
    raise WorkbookError(
        f"This grader's head or backbone is its maker's own ({spec.head} on {recipe.backbone}), "
        f"so it needs a whole {COMPILED if spec.format == 2 else GRAPH} beside {SPEC}. "
        "Copy it again, or run the study again. Its model card says if the export failed."
    )


def _is_built_in(spec: Spec) -> bool:
    import timm

    backbone = spec.network.backbone
    return spec.head in HEADS and (backbone in BACKBONES or timm.is_model(backbone))


def save_networks(
    spec: Spec,
    networks: Mapping[str, Any],
    days_predictor: DaysPredictor,
    graph: bytes | None,
    folder: Path,
) -> None:
    tensors = {key: torch.tensor(array) for key, array in days_predictor.arrays().items()}
    for name, network in networks.items():
        tensors |= network.state_dict(prefix=f"{name}.")
    save_weights(tensors, folder / WEIGHTS)
    for outdated in (COMPILED, GRAPH):
        (folder / outdated).unlink(missing_ok=True)
    if graph:
        write_bytes(folder / GRAPH, graph)
    save_spec(spec, folder)

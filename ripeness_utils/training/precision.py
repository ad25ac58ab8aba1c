"""Where a network's layers learn faster in half precision. Its weights are always kept whole."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn

from ..models.mask_rcnn import MaskRcnn
from ..recipe import Recipe


def training_precision(recipe: Recipe, network: nn.Module, device: str) -> torch.dtype:
    # A CPU's grouped convolutions, as in a MobileNet, are slower in half precision.
    grouped = any(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in network.modules())
    boxed = isinstance(network, MaskRcnn)  # its boxes would move by whole pixels
    if not recipe.half_precision or boxed or (grouped and device == "cpu"):
        return torch.float32
    if device.startswith("cuda"):
        # Older cards such as the T4 claim bfloat16, but emulate it slowly.
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    abilities: dict = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch has none
    return torch.bfloat16 if device == "cpu" and abilities.get("avx512_bf16") else torch.float32


def computing_in(precision: torch.dtype, device: str) -> AbstractContextManager:
    if precision == torch.float32:
        return nullcontext()
    return torch.autocast(torch.device(device).type, precision)

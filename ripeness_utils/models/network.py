"""A timm backbone under a head."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from ..errors import WorkbookError
from ..files import staged
from ..study import Recipe
from .heads import HEADS

T = TypeVar("T")


class Trunk(nn.Module):
    """What the grading network and the locator share. It takes N × 3 × H × W pixels from 0 to 1."""

    mean: Tensor
    std: Tensor
    backbone: Any
    head: Any
    loss: Callable[..., Tensor]  # of a batch's images and targets

    def __init__(self, recipe: Recipe, pretrained: bool, classes: int | None = 0) -> None:
        super().__init__()
        self.backbone = _backbone(recipe.backbone, pretrained, classes)
        self.size = recipe.image_size
        for name in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[name])
            self.register_buffer(name, values.view(3, 1, 1), persistent=False)
        layers = [layer for layer in self.backbone.modules() if list(layer.parameters(False))]
        self.frozen = layers[: round(recipe.frozen * len(layers))]
        for layer in self.frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad = False

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.frozen:  # a frozen normalisation keeps its statistics too
            layer.training = False
        return self

    def scaled(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def rehearse(self, step: Callable[[Tensor], T], recipe: Recipe) -> T:
        """Try a step on a blank picture, for the shapes that it gives."""
        try:
            with torch.no_grad():
                self.eval()
                return step(torch.zeros(1, 3, self.size, self.size))
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise WorkbookError(
                f"{recipe.backbone} cannot take image_size={self.size} as a "
                f"{type(self).__name__.lower()}: {error}"
            ) from None


class Network(Trunk):
    """Grades a picture."""

    def __init__(self, recipe: Recipe, head: str, grades: int, *, pretrained: bool = False) -> None:
        super().__init__(recipe, pretrained)
        self.head = HEADS[head](self.rehearse(self.features, recipe).shape[1], grades)
        self.to(memory_format=torch.channels_last)

    def features(self, images: Tensor) -> Tensor:
        return self.backbone(self.scaled(images))

    def forward(self, images: Tensor) -> Tensor:
        features = self.features(images)
        # Half precision is too coarse for the thresholds, and the head costs next to nothing.
        with torch.autocast("cuda", enabled=False):
            return self.head(features.float())

    def loss(self, images: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return self.head.loss(self(images), low, high)

    def probabilities(self, logits: Tensor) -> Tensor:
        """In double precision, since a confident mistake's probability is tiny but not zero."""
        return self.head.probabilities(logits.cpu().double())

    @torch.inference_mode()
    def predict(self, pixels: Tensor | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Grade probabilities and latent features of N × H × W × 3 bytes."""
        self.eval()
        batches = torch.as_tensor(pixels).split(32)
        features = torch.cat([self.features(to_images(b.to(self.mean.device))) for b in batches])
        return self.probabilities(self.head(features)).numpy(), features.cpu().numpy()


def save_weights(weights: dict[str, Tensor], file: Path) -> None:
    with staged(file) as draft:
        save_file({key: value.contiguous() for key, value in weights.items()}, draft)


def to_images(pixels: Tensor) -> Tensor:
    """N × H × W × 3 bytes as N × 3 × H × W floats, which leaves them channels-last in memory."""
    return pixels.permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> np.ndarray:
    return (images * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()


def _backbone(name: str, pretrained: bool, classes: int | None) -> Any:
    """With `classes` None, it keeps the classifier that it was pretrained with."""
    import timm  # seconds to import, and not every notebook builds a network

    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=classes)
    except Exception as error:  # the hub's client has error types of its own
        if not pretrained:
            raise
        raise WorkbookError(
            f"The pretrained weights {name} could not be loaded from Hugging Face "
            f"({type(error).__name__}). Check the network, or run the sketchbook study, "
            "which needs none."
        ) from error

"""A timm backbone under a head."""

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import WorkbookError
from ..study import Recipe
from .heads import HEADS


class Network(nn.Module):
    """Takes N × 3 × H × W pixels from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, recipe: Recipe, head: str, grades: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = _backbone(recipe.backbone, pretrained)
        for name in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[name])  # type: ignore[index]
            self.register_buffer(name, values.view(3, 1, 1), persistent=False)
        try:
            with torch.no_grad():
                blank = torch.zeros(1, 3, recipe.image_size, recipe.image_size)
                width = self.eval().features(blank).shape[1]
        except (AssertionError, RuntimeError) as error:
            raise WorkbookError(
                f"{recipe.backbone} cannot take image_size={recipe.image_size}: {error}"
            ) from None
        self.head = HEADS[head](width, grades)
        self.to(memory_format=torch.channels_last)

    def features(self, images: Tensor) -> Tensor:
        scaled = (images - self.mean) / self.std
        return self.backbone(scaled.contiguous(memory_format=torch.channels_last))

    def forward(self, images: Tensor) -> Tensor:
        features = self.features(images)
        # Half precision is too coarse for the thresholds, and the head costs next to nothing.
        with torch.autocast("cuda", enabled=False):
            return self.head(features.float())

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


def to_images(pixels: Tensor) -> Tensor:
    """N × H × W × 3 bytes as N × 3 × H × W floats, which leaves them channels-last in memory."""
    return pixels.permute(0, 3, 1, 2) / 255


def _backbone(name: str, pretrained: bool) -> nn.Module:
    import timm  # seconds to import, and not every notebook builds a network

    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0)
    except Exception as error:  # the hub's client has error types of its own
        if not pretrained:
            raise
        raise WorkbookError(
            f"The pretrained weights {name} could not be loaded from Hugging Face "
            f"({type(error).__name__}). Check the network, or run the sketchbook study, "
            "which needs none."
        ) from error

"""A network is a backbone, which turns a photo into features, under a head, which grades them."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from .common.cores import use_free_cores
from .common.errors import WorkbookError
from .common.threads import TORCH_LOCK, chunks
from .common.weights import downloading
from .heads import Head
from .recipe import NetworkSettings

Backbone = Callable[[Any, bool], nn.Module]  # from a recipe and `pretrained`, to a new backbone
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
CENTRED = {"mean": (0.5, 0.5, 0.5), "std": (1.0, 1.0, 1.0)}


def timm_model(recipe: NetworkSettings, pretrained: bool, **options: Any) -> Any:
    import timm  # seconds to import, and not every notebook builds a network
    from huggingface_hub.constants import HF_HUB_CACHE

    if recipe.dropout:
        options["drop_rate"] = recipe.dropout
    if not pretrained:
        return timm.create_model(recipe.backbone, **options)
    with downloading(recipe.backbone, "Hugging Face", HF_HUB_CACHE):
        return timm.create_model(recipe.backbone, pretrained=True, **options)


def timm_backbone(recipe: NetworkSettings, pretrained: bool) -> nn.Module:
    return timm_model(recipe, pretrained, num_classes=0)


class ImageModel(nn.Module):
    """A backbone with its input scaling. Its `images` are N × 3 × H × W, from 0 to 1."""

    mean: Tensor
    std: Tensor
    backbone: Any
    head: Any
    loss: Callable[..., Tensor]  # of a batch's images and targets
    takes_half_precision = True

    def __init__(self, recipe: NetworkSettings, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone, self.size = backbone, recipe.image_size
        if recipe.he_uniform and not recipe.pretrained:
            he_uniform(backbone)
        usual = getattr(backbone, "pretrained_cfg", IMAGENET)
        scaling = usual if recipe.scaling == "backbone" else CENTRED
        for name in ("mean", "std"):
            # The training photos' own statistics are set later, and saved with the weights.
            values = torch.tensor(scaling[name]).view(3, 1, 1)
            self.register_buffer(name, values, persistent=recipe.scaling == "dataset")
        layers = [layer for layer in backbone.modules() if list(layer.parameters(recurse=False))]
        self.frozen = layers[: round(recipe.frozen * len(layers))]
        for layer in self.frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad = False

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.frozen:  # a frozen batch norm keeps its statistics too
            layer.training = False
        return self

    def scale_by(self, pixels: np.ndarray) -> None:
        """Take the mean and standard deviation of these photos, from their histograms."""
        counts = sum(np.array([np.bincount(c.ravel(), minlength=256) for c in p.T]) for p in pixels)
        shares = torch.tensor(counts / pixels[..., 0].size)
        values = torch.arange(256).double() / 255
        mean = shares @ values
        self.mean[:, 0, 0] = mean
        self.std[:, 0, 0] = (shares @ values**2 - mean**2).clamp(min=1e-6).sqrt()

    def scaled(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        """What it says of some images, once it is trained."""
        raise NotImplementedError

    @torch.inference_mode()
    def infer(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Its `outputs` for N × H × W × 3 bytes."""
        with TORCH_LOCK:
            self.eval()
            results = []
            for batch in chunks(pixels, 32):
                use_free_cores()
                images = to_images(torch.from_numpy(batch.copy()).to(self.mean.device))
                results.append(self.outputs(images))
            return [torch.cat(column).cpu().numpy() for column in zip(*results, strict=True)]

    def dry_run[T](self, step: Callable[[Tensor], T], recipe: NetworkSettings) -> T:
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


class Network(ImageModel):
    """Grades a picture."""

    def __init__(
        self,
        recipe: NetworkSettings,
        backbone: nn.Module,
        head: Callable[[int, int], Head],
        grades: int,
    ) -> None:
        super().__init__(recipe, backbone)
        self.mirrors = [[2], [3], [2, 3]] if recipe.mirrored else []  # the axes to flip
        self.width = self.add_neck(recipe)
        self.head = head(self.width, grades)
        if recipe.he_uniform:
            he_uniform(self.head)
        self.to(memory_format=torch.channels_last)

    def add_neck(self, recipe: NetworkSettings) -> int:
        """Add any layers between backbone and head, and return the number of features."""
        features = self.dry_run(self.features, recipe)
        if features.ndim != 2:
            raise WorkbookError(
                f"{recipe.backbone} must give a row of features per photo, not the shape "
                f"{tuple(features.shape)}. End it with pooling and nn.Flatten()."
            )
        return features.shape[1]

    def features(self, images: Tensor) -> Tensor:
        return self.backbone(self.scaled(images))

    def general_features(self, images: Tensor) -> Tensor:
        """Those that tell one kind of thing from another, before any training."""
        return self.features(images)

    def suits(self, images: Tensor) -> Tensor | bool:
        """Whether its way of grading applies to each picture at all."""
        return True

    def logits(self, features: Tensor) -> Tensor:
        # Half precision is too coarse for the thresholds, and the head costs next to nothing.
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            return self.head(features.float())

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.features(images))

    def loss(self, images: Tensor, *targets: Tensor) -> Tensor:
        return self.grading_loss(self.features(images), *targets)

    def grading_loss(self, features: Tensor, *targets: Tensor) -> Tensor:
        return self.head.loss(self.logits(features), *targets)

    def probabilities(self, logits: Tensor) -> Tensor:
        """In double precision, since a confident mistake's probability is tiny but not zero."""
        return self.head.probabilities(logits if logits.is_mps else logits.double())  # MPS has none

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        views = [images, *(images.flip(axes) for axes in self.mirrors)]
        features = torch.stack([self.features(view) for view in views]).mean(0)
        return self.probabilities(self.head(features)), features

    def predict(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Grade probabilities and features of N × H × W × 3 bytes."""
        probabilities, features, *_ = self.infer(pixels)
        return probabilities, features


def he_uniform(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def to_images(pixels: Tensor) -> Tensor:
    """N × H × W × 3 bytes as N × 3 × H × W floats, which leaves them channels-last in memory."""
    return pixels.permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> np.ndarray:
    return (images * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()

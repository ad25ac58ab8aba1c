"""A timm backbone under a head."""

import errno
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..cores import use_free_cores
from ..errors import WorkbookError
from ..files import staged
from ..recipe import Recipe
from ..threads import parts
from .backbones import create_backbone, he_uniform
from .heads import HEADS

_ONE_AT_A_TIME = threading.Lock()  # torch uses all cores anyway, and Apple's GPUs take one thread


class Trunk(nn.Module):
    """What the grading network and the locator share. It takes N × 3 × H × W pixels from 0 to 1."""

    mean: Tensor
    std: Tensor
    backbone: Any
    head: Any
    loss: Callable[..., Tensor]  # of a batch's images and targets

    def __init__(self, recipe: Recipe, pretrained: bool, **options: Any) -> None:
        super().__init__()
        self.backbone = create_backbone(recipe, pretrained, **options)
        self.size = recipe.image_size
        self.sides = [self.size]  # of the pictures that it is shown
        for name, centred in (("mean", 0.5), ("std", 1.0)):
            values = self.backbone.pretrained_cfg[name]
            values = torch.tensor(values if recipe.scaling == "backbone" else [centred] * 3)
            # The training photos' own statistics are set later, and saved with the weights.
            self.register_buffer(name, values.view(3, 1, 1), persistent=recipe.scaling == "dataset")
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

    def scale_by(self, pixels: np.ndarray) -> None:
        counts = sum(np.array([np.bincount(c.ravel(), minlength=256) for c in p.T]) for p in pixels)
        shares, values = (
            torch.tensor(counts / pixels[..., 0].size),
            torch.arange(256).double() / 255,
        )
        mean = shares @ values
        self.mean[:, 0, 0] = mean
        self.std[:, 0, 0] = (shares @ values**2 - mean**2).clamp(min=1e-6).sqrt()

    def scaled(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def answer(self, images: Tensor) -> tuple[Tensor, ...]:
        """What it tells of some images, once it is trained."""
        raise NotImplementedError

    @torch.inference_mode()
    def read(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Its `answer` to N × H × W × 3 bytes."""
        with _ONE_AT_A_TIME:
            answering, device = self.answering(), self.mean.device
            answers = []
            for batch in parts(pixels, 32):
                use_free_cores()
                answers.append(answering(torch.from_numpy(batch.copy()).to(device)))
            return [torch.cat(column).cpu().numpy() for column in zip(*answers, strict=True)]

    def answering(self) -> nn.Module:
        return _Answering(self).eval()

    def rehearse[T](self, step: Callable[[Tensor], T], recipe: Recipe) -> T:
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


class _Answering(nn.Module):
    """From bytes to a network's answer, as one module that can be compiled."""

    def __init__(self, network: Trunk) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.network.answer(to_images(pixels))


class Network(Trunk):
    """Grades a picture."""

    backbone_options: ClassVar[dict[str, Any]] = {"num_classes": 0}

    def __init__(self, recipe: Recipe, head: str, grades: int, *, pretrained: bool = False) -> None:
        super().__init__(recipe, pretrained, **self.backbone_options)
        self.mirrors = [[2], [3], [2, 3]] if recipe.mirrored else []
        features, self.days_loss = self._add_neck(recipe), recipe.days_loss
        self.head = HEADS[head](features, grades)
        self.days = _Countdown(features) if recipe.days_loss else None
        if recipe.he_uniform:
            he_uniform(self.head)
        self.to(memory_format=torch.channels_last)

    def _add_neck(self, recipe: Recipe) -> int:
        """Whatever lies between backbone and head. Returns the number of features."""
        return self.rehearse(self.features, recipe).shape[1]

    def features(self, images: Tensor) -> Tensor:
        return self.backbone(self.scaled(images))

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.features(images))

    def logits(self, features: Tensor) -> Tensor:
        # Half precision is too coarse for the thresholds, and the head costs next to nothing.
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            return self.head(features.float())

    def loss(self, images: Tensor, *targets: Tensor) -> Tensor:
        return self.grading_loss(self.features(images), *targets)

    def grading_loss(
        self, features: Tensor, low: Tensor, high: Tensor, countdowns: Tensor | None = None
    ) -> Tensor:
        loss = self.head.loss(self.logits(features), low, high)
        if self.days is None or countdowns is None:
            return loss
        guess = self.days(features).float()
        # A guess costs nothing between the least and the most time that may be left.
        allowed = guess.detach().clamp(countdowns[..., 0], countdowns[..., 1])
        return loss + self.days_loss * F.smooth_l1_loss(guess, allowed, beta=0.1)

    def probabilities(self, logits: Tensor) -> Tensor:
        """In double precision, since a confident mistake's probability is tiny but not zero."""
        return self.head.probabilities(logits.cpu().double())

    def answer(self, images: Tensor) -> tuple[Tensor, ...]:
        """Grade probabilities, latent features, and the days if it learnt to guess them."""
        views = [images, *(images.flip(axes) for axes in self.mirrors)]
        features = torch.stack([self.features(view) for view in views]).mean(0)
        days = [self.days(features)] if self.days else []
        return self.probabilities(self.head(features)), features, *days

    def predict(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Grade probabilities and latent features of N × H × W × 3 bytes."""
        probabilities, features, *_ = self.read(pixels)
        return probabilities, features


class _Countdown(nn.Linear):
    """Guesses the time to ripe and to overripe. Days tell apart the fruit within one grade."""

    def __init__(self, features: int) -> None:
        super().__init__(features, 2)
        nn.init.zeros_(self.weight)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) / 5  # or the head's rate would throw it about


def save_weights(
    weights: dict[str, Tensor], file: Path, notes: dict[str, str] | None = None
) -> None:
    with staged(file) as draft:
        try:
            save_file({key: value.contiguous() for key, value in weights.items()}, draft, notes)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(errno.EIO, str(error).partition(" at path")[0]) from None
        draft.chmod(draft.parent.stat().st_mode & 0o666)  # safetensors shuts out all other users


def to_images(pixels: Tensor) -> Tensor:
    """N × H × W × 3 bytes as N × 3 × H × W floats, which leaves them channels-last in memory."""
    return pixels.permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> np.ndarray:
    return (images * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()

"""The autoencoder-classifier: a U-Net that redraws the photo, and grades from its bottleneck."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..network import Network, he_uniform, timm_model, to_images
from ..recipe import NetworkSettings

HIDDEN, DROPOUT = (1024, 128), 0.4


def timm_encoder(recipe: NetworkSettings, pretrained: bool) -> nn.Module:
    """A backbone that gives each block's feature maps."""
    return timm_model(recipe, pretrained, features_only=True)


class Autoencoder(Network):
    """On VGG11, VGG16 and ResNet34, this is Ternaus11Clf, Ternaus16Clf and Albu34Clf."""

    def add_neck(self, recipe: NetworkSettings) -> int:
        self.alpha = recipe.reconstruction
        *skips, latent = self.dry_run(self.encoded, recipe)
        layers, width = list[nn.Module]([nn.Flatten()]), latent.numel()
        for hidden in HIDDEN:
            layers += [nn.Linear(width, hidden), nn.LeakyReLU(), nn.Dropout(DROPOUT)]
            width = hidden
        self.classifier = nn.Sequential(*layers)
        if recipe.he_uniform:
            he_uniform(self.classifier)

        self.decoder, channels = nn.ModuleList(), latent.shape[1]
        for skip in reversed(skips):
            self.decoder.append(_block(channels + skip.shape[1], skip.shape[1] // 2))
            channels = skip.shape[1] // 2
        self.paint = nn.Conv2d(channels, 3, 3, padding=1)
        return width

    def encoded(self, images: Tensor) -> list[Tensor]:
        """What each of the encoder's blocks gives. The last is the latent features."""
        return self.backbone(self.scaled(images))

    def decoded(self, maps: list[Tensor]) -> Tensor:
        *skips, drawing = maps
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            drawing = block(torch.cat([F.interpolate(drawing, skip.shape[2:]), skip], dim=1))
        return self.paint(F.interpolate(drawing, self.size)).sigmoid()

    def features(self, images: Tensor) -> Tensor:
        return self.classifier(self.encoded(images)[-1])

    def loss(self, images: Tensor, *targets: Tensor) -> Tensor:
        maps = self.encoded(images)
        grading = self.grading_loss(self.classifier(maps[-1]), *targets)
        return self.alpha * F.mse_loss(self.decoded(maps), images) + (1 - self.alpha) * grading

    @torch.inference_mode()
    def redraw(self, pixels: np.ndarray) -> Tensor:
        batches = map(to_images, torch.as_tensor(pixels).split(16))
        return torch.cat([self.decoded(self.eval().encoded(batch)) for batch in batches])


def _block(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)

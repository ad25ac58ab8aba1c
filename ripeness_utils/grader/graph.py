"""The whole grader as one torch module, from a resized frame to its fruit and their grades.

It is exported as grader.onnx, so nothing here may loop over fruit or branch on what it sees.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..evaluation.fusion import fused
from ..locate.locator import Located, Locator, TensorModule
from ..locate.peel import peel_colour
from ..network import to_images
from .last_layer import THRESHOLD, WEIGHT, first_weight
from .spec import Spec
from .verdict import Status

NOISE = 6  # of 255: differences as small as this are a JPEG's noise
TONED, ONE_HUE = 2.6, 4  # of 255: how far a sepia JPEG strays from one tone, and from one hue


class GradingGraph(TensorModule):
    last_weight: Tensor
    threshold: Tensor

    def __init__(self, spec: Spec, networks: Mapping[str, Any]) -> None:
        """`networks` are by the names in `spec.parts()`, beside any adapted last layer."""
        super().__init__()
        self.spec = spec
        self.members: Any = nn.ModuleList(networks[f"members.{k}"] for k in range(spec.members))
        if spec.locator:
            bunched = [fruit in spec.bunched for fruit in spec.fruits]
            finders = networks["locator"], networks["verifier"]
            self.locator = Locator(*finders, bunched, spec.network.image_size, crop=spec.crop)
        else:
            self.novelty = networks["novelty"]
        grades, width = len(spec.grades), networks["members.0"].width
        unadapted = torch.tensor(first_weight(spec, 1 + grades + 3 + width))
        self.register_buffer(WEIGHT, networks.get(WEIGHT, unadapted))
        self.register_buffer(THRESHOLD, torch.full([grades], spec.calibration.threshold))

    def forward(self, frame: Tensor, fruit: Tensor) -> tuple[Tensor, ...]:
        """The fields of a `Verdict`. `fruit` is the kind that the user has named, or −1."""
        if self.spec.locator:
            located = self.locator(frame, fruit)
            why_not = torch.where(located.is_produce, Status.OTHER_PRODUCE, Status.NOTHING)
        else:
            located = _whole_frame(
                frame, fruit, self.novelty(to_images(frame[None])) | (fruit >= 0)
            )
            why_not = torch.tensor(Status.UNFAMILIAR)
        seen, own_features, *days = self.ensemble(located.crops[..., :3])
        rule = self.spec.colour
        raw = fused(seen, located.peel, located.fruits, rule, self.spec.fruits) if rule else seen

        found = located.found
        if self.spec.needs_colour:
            is_grey = ~has_colour(frame[None])[0] | _any(found)  # if no fruit is left, that is why
            why_not = torch.where(is_grey, Status.NO_COLOUR, why_not)
            found = found & has_colour(located.crops[..., :3])
            if self.spec.locator:  # a brown fruit can be all of one tone, but seldom its room too
                is_sepia = is_toned(located.crops[..., :3]) & is_toned(frame[None, ::2, ::2])
                found = found & ~is_sepia
        status = torch.where(_any(found), Status.GRADED, why_not)
        status = torch.where(_is_blank(frame), Status.NOTHING, status)

        odds = raw.clamp(min=1e-12).log().float()
        features = torch.cat(
            [torch.ones_like(odds[:, :1]), odds, located.peel, own_features], dim=1
        )
        probabilities = (features @ self.last_weight).softmax(dim=1)
        grades = (probabilities.cumsum(dim=1)[:, :-1] < 0.5).long().sum(dim=1)  # the median
        return (
            status,
            found & (status == Status.GRADED),
            located.boxes,
            located.fruits,
            located.presence,
            probabilities,
            grades,
            plausible_grades(probabilities, grades, self.threshold),
            torch.cat([_score(seen.float()), *days], dim=1),
            located.crops[..., :3],
            located.peel,
            features,
        )

    def ensemble(self, crops: Tensor) -> list[Tensor]:
        """The members' mean outputs: probabilities, features, and any days."""
        images = to_images(crops)
        outputs = zip(*(member.outputs(images) for member in self.members), strict=True)
        return [torch.stack(each).mean(dim=0) for each in outputs]


def plausible_grades(probabilities: Tensor, grades: Tensor, threshold: Tensor | float) -> Tensor:
    """The median, each grade that reaches the threshold, and all between them."""
    named = (probabilities >= threshold) | (torch.arange(probabilities.shape[1]) == grades[:, None])
    so_far = named.long().cumsum(dim=1)
    return (so_far > 0) & (so_far - named.long() < so_far[:, -1:])


def has_colour(pictures: Tensor) -> Tensor:
    """For each of N × H × W × 3 bytes: in more than a speck."""
    pixels = pictures[:, ::4, ::4].float()
    chroma = pixels.amax(dim=3) - pixels.amin(dim=3)
    return (chroma > NOISE).float().mean(dim=(1, 2)) > 0.005


def is_toned(pictures: Tensor) -> Tensor:
    """As in sepia: all of it is one brown, and its brightness alone tells the colour."""
    pixels = pictures[:, ::4, ::4].flatten(1, 2).float()
    chroma, colours = pixels.amax(dim=2) - pixels.amin(dim=2), pixels[..., :2] - pixels[..., 1:]
    levels = ((pixels.mean(dim=2, keepdim=True) / 8).floor() == torch.arange(32)).float()
    usual = levels.mT @ colours / levels.sum(dim=1)[..., None].clamp(min=1)
    follows = (colours - levels @ usual).abs().amax(dim=2).mean(dim=1) < TONED
    red, green = colours.unbind(dim=2)  # each over the next channel
    tone = F.normalize(colours.mean(dim=1), dim=1)
    has_one_hue = (red * tone[:, 1:] - green * tone[:, :1]).abs().mean(dim=1) < ONE_HUE
    is_brown = (tone.amin(dim=1) > 0) & (chroma.amax(dim=1) < 110)
    return follows & has_one_hue & is_brown & ((chroma > NOISE).float().mean(dim=1) > 0.8)


def _any(flags: Tensor) -> Tensor:
    return flags.long().sum() > 0


def _is_blank(frame: Tensor) -> Tensor:
    pixels = frame[::4, ::4].float()
    return (pixels - pixels[:1, :1]).abs().max() <= NOISE


def _score(probabilities: Tensor) -> Tensor:
    return probabilities @ torch.arange(probabilities.shape[1]).float()[:, None]


def _whole_frame(frame: Tensor, fruit: Tensor, is_familiar: Tensor) -> Located:
    """Its mask is all that is not white, as suits a fruit that a remover has cut out."""
    mask = 255 * (frame.float().amin(dim=2, keepdim=True) < 253)
    box, crops = torch.tensor([[0.0, 0.0, 1.0, 1.0]]), torch.cat([frame, mask.byte()], dim=2)[None]
    return Located(
        is_familiar, box, fruit[None], torch.ones(1), crops, peel_colour(crops), torch.tensor(False)
    )

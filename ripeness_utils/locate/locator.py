"""The locator: the detector proposes fruit, the verifier looks at each, and both must agree.

It is all tensor arithmetic, with no loop over fruit, so that it can be part of an ONNX graph.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..common.threads import TORCH_LOCK
from ..network import to_images
from .crops import cut, mipmap, square_windows, tight_windows
from .decoding import SURE, Detections, detect
from .detector import Detector
from .orientation import Orientation
from .peel import peel_colour, white_balance
from .verifier import FIRST_FRUIT, NOTHING, Verifier, on_grey

CERTAIN = 0.98  # a verifier that is this sure of the kind overrules the detector
DOUBT, CLEAR, COMPANY, USUAL = 0.6, 3.0, 5.0, 1.4  # logits: see `weigh`


class Located(NamedTuple):
    """A row per thing that was looked at, the detector's surest first."""

    found: Tensor  # true for those that are fruit
    boxes: Tensor
    fruits: Tensor
    presence: Tensor  # the probability that it is that fruit
    crops: Tensor  # to be graded: size × size × 4 bytes, of which the fourth is the mask
    peel: Tensor  # L*, a* and b*
    is_produce: Tensor  # just one: whether any of them is some fruit or vegetable


class TensorModule(nn.Module):
    """A module that can stand in for its ONNX program."""

    @torch.inference_mode()
    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        device = next(self.parameters()).device
        with TORCH_LOCK:
            tensors = {name: torch.tensor(value, device=device) for name, value in inputs.items()}
            return [output.cpu().numpy() for output in self.eval()(**tensors)]


class Proposer(TensorModule):
    bunched: Tensor
    rows = 0  # as many as it finds; see `detect`

    def __init__(self, detector: Detector, bunched: list[bool], size: int) -> None:
        """`size` is that of the verifier's crops."""
        super().__init__()
        self.detector, self.size = detector, size
        self.register_buffer("bunched", torch.tensor(bunched), persistent=False)

    def propose(self, image: Tensor) -> tuple[Detections, Tensor, Tensor]:
        """What the detector sees, the verifier's crop of each, and the image's mipmap."""
        small = F.interpolate(image, [side // 3 * 2 for side in image.shape[2:]], mode="bilinear")
        seen, levels = detect(self.detector, small, self.bunched, self.rows), mipmap(image, small)
        squares = cut(levels, seen.masks, square_windows(seen.boxes, image), self.size)
        return seen, on_grey(squares), levels

    def forward(self, frame: Tensor) -> tuple[Tensor, ...]:
        orientation = Orientation.of(frame)
        seen, crops, _ = self.propose(to_images(orientation.applied(frame)[None]))
        return orientation.restored(seen.boxes), seen.scores, seen.purity, crops


class Locator(TensorModule):
    def __init__(
        self, detector: Detector, verifier: Verifier, bunched: list[bool], size: int, *, crop: bool
    ) -> None:
        """With `crop` off, the boxes are still found, but the crops are whole frames."""
        super().__init__()
        self.proposer, self.verifier = Proposer(detector, bunched, verifier.size), verifier
        self.size, self.crop = size, crop

    def forward(self, frame: Tensor, fruit: Tensor) -> Located:
        """`frame` is as `resized_frame` gives it. `fruit` is the kind that it shows, or −1."""
        orientation = Orientation.of(frame)
        frame = orientation.applied(frame)
        image = to_images(frame[None])
        seen, squares, levels = self.proposer.propose(image)
        opinions = self.verifier(to_images(squares))
        fruits, evidence = weigh(seen, opinions, self.verifier.least_purity, fruit)

        # A faint peak beside a fruit is mostly its shadow or its stalk. Alone, it is a hard fruit.
        passes = evidence > 0
        found = passes & ((seen.scores >= SURE) | (passes.long().cumsum(dim=0) == 1))

        whole = torch.cat([seen.boxes[:, :2] * 0, seen.boxes[:, 2:] * 0 + 1], dim=1)
        windows = tight_windows(seen.boxes, image) if self.crop else whole
        crops = cut(levels, seen.masks, windows, self.size)
        return Located(
            found,
            orientation.restored(seen.boxes),
            fruits,
            evidence.sigmoid(),
            crops,
            peel_colour(crops, white_balance(frame)),
            opinions[:, NOTHING].amin(dim=0) < 0.4,
        )


def weigh(
    seen: Detections, opinions: Tensor, least_purity: Tensor, named: Tensor
) -> tuple[Tensor, Tensor]:
    """Each box's kind of fruit, and the logit that it is that. A kind that is `named` stands."""
    surest, its_kind = opinions[:, FIRST_FRUIT:].max(dim=1)
    is_named, is_certain = named >= 0, surest > CERTAIN
    fruits = torch.where(is_certain, its_kind, seen.fruits)
    same_kind = opinions.gather(1, FIRST_FRUIT + fruits[:, None])[:, 0]
    agreement = torch.where(is_named, 1 - opinions[:, NOTHING], same_kind)
    evidence = 2 * _logit(agreement) + _logit(seen.scores) - DOUBT

    # Beside a clear fruit of its kind, a doubtful one is mostly one more: half hidden, or blurred.
    best_of_its_kind = torch.where(fruits[:, None] == fruits, evidence, 0).amax(dim=1)
    raised = evidence + COMPANY * (best_of_its_kind > CLEAR)
    evidence = evidence.maximum(raised.clamp(max=CLEAR))
    # A thing that is partly the one fruit and partly the other, as a mango is, is neither.
    # The surer the verifier, the less purity it takes.
    pure = 3 * (_logit(seen.purity, 1e-4) - _logit(least_purity) + (_logit(agreement) - USUAL) / 2)
    evidence = torch.where(is_named | is_certain, evidence, evidence.minimum(pure))
    return torch.where(is_named, named, fruits), evidence


def _logit(probabilities: Tensor, least: float = 0.01) -> Tensor:
    bounded = probabilities.clamp(least, 1 - least)  # so that neither network alone can decide
    return (bounded / (1 - bounded)).log()

"""From the detector's cells to separate fruit, each with its box and mask."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .boxes import area, containment, iou
from .detector import BACKGROUND, STRIDE, Detector
from .finder import MOST_FRUIT

PEAKS = 128  # of the heat map, at most
SURE, FAINT = 0.45, 0.12  # scores
GUESSES = 3  # so many of the best peaks may be merely faint
SAME = 0.45  # two boxes' IoU
PADDING = -1  # a score
HUGE = 0.15  # of the frame
WITHIN, HALF, TOUCHING = 0.75, 0.4, 0.15  # shares of the smaller of two boxes


class Detections(NamedTuple):
    """A row per thing that may be a fruit, the surest first. There is always one."""

    boxes: Tensor  # as shares of the frame
    scores: Tensor
    fruits: Tensor  # the kind: a place in the study's fruits
    purity: Tensor  # of all the fruit that its cells see, the share that is of that kind
    masks: Tensor  # over the whole frame, on the detector's grid


def detect(detector: Detector, image: Tensor, bunched: Tensor, rows: int = 0) -> Detections:
    """Of one image, 1 × 3 × H × W. `bunched` says of each kind whether fruit that touch are one.

    If a number of `rows` is given, there are just so many, which lets images share a batch.
    Those that are left over repeat the first, with the score PADDING, and so change no answer.
    """
    grid, extent = [side // STRIDE for side in image.shape[2:]], extent_of(image)
    logits, cell_boxes, heat = (each[0] for each in detector(image))
    by_fruit = logits.softmax(dim=1)[:, BACKGROUND + 1 :]
    chances, cell_fruits = by_fruit.max(dim=1)
    cell_boxes = (cell_boxes / extent).clamp(0, 1)

    heat = (chances * heat.sigmoid()).view(1, 1, *grid)
    peaks = heat * (heat == F.max_pool2d(heat, 3, 1, 1))
    scores, cells = peaks.flatten().topk(min(PEAKS, detector.size**2 // 32))
    fruits = cell_fruits[cells]
    boxes, in_bunches = cell_boxes[cells], bunched[fruits] & (scores >= FAINT)
    # A fruit that fills the frame is larger than any in training, and may get a box on each half.
    is_huge = (area(boxes) > HUGE) & (scores >= SURE)
    boxes = joined(boxes, fruits, in_bunches | is_huge, torch.where(in_bunches, TOUCHING, HALF))
    kept = distinct(boxes, fruits)
    rank = kept.long().cumsum(dim=0)
    most = torch.where(scores >= SURE, MOST_FRUIT, torch.where(scores >= FAINT, GUESSES, 1))
    places, scores = _picked(kept & (rank <= most), scores, rows)
    boxes, fruits = boxes[places], fruits[places]

    # A fruit's cells give much the same box, and a bunch's cells give boxes that lie in it.
    is_bunch, own = bunched[fruits][:, None], boxes[:, None]
    in_bunch = (containment(cell_boxes, own) > 0.5) & (cell_fruits == fruits[:, None])
    members = ((is_bunch & in_bunch) | (~is_bunch & (iou(cell_boxes, own) > 0.4))).float()
    votes, masks = members @ by_fruit + 1e-6, (chances * members).view(-1, *grid)
    purity = votes.gather(1, fruits[:, None])[:, 0] / votes.sum(dim=1)
    # One cell sees little of a bunch's far end, so there the mask gives the better box.
    boxes = torch.where(is_bunch, box_round(masks), boxes)
    return Detections(boxes, scores, fruits, purity, masks)


def _picked(wanted: Tensor, scores: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """The places of the `wanted` peaks, and their scores."""
    if not rows:
        [places] = wanted.nonzero(as_tuple=True)
        torch._check(places.shape[0] > 0)  # the exporter cannot know
        return places, scores[places]
    places = (wanted.cumsum(dim=0) <= torch.arange(rows, device=wanted.device)[:, None]).sum(dim=1)
    is_padding = places == len(wanted)
    places = places.masked_fill(is_padding, 0)
    return places, scores[places].masked_fill(is_padding, PADDING)


def extent_of(image: Tensor) -> Tensor:
    """Width, height, width and height: from a box in shares to one in pixels."""
    height, width = (torch.scalar_tensor(side, device=image.device) for side in image.shape[2:])
    return torch.stack([width, height, width, height])


def joined(boxes: Tensor, fruits: Tensor, joins: Tensor, needed: Tensor) -> Tensor:
    """Each box that `joins` grows round the like ones that it overlaps by the share `needed`."""
    alike = (fruits[:, None] == fruits) & joins[:, None] & joins
    for _ in range(2):
        touching = alike & (containment(boxes[:, None], boxes) > needed)
        left, top, right, bottom = (
            torch.where(touching, edge, edge[:, None]) for edge in boxes.unbind(dim=1)
        )
        boxes = torch.stack([left.amin(1), top.amin(1), right.amax(1), bottom.amax(1)], dim=1)
    return boxes


def distinct(boxes: Tensor, fruits: Tensor) -> Tensor:
    """Non-maximum suppression: true for each box that repeats no earlier, surer one."""
    within = (containment(boxes[:, None], boxes) > WITHIN) & (fruits[:, None] == fruits)
    repeats = ((iou(boxes[:, None], boxes) > SAME) | within).float().triu(diagonal=1)
    kept = 1 - repeats.amax(dim=0)
    for _ in range(2):  # a box that is dropped itself should drop no other
        kept = 1 - (repeats * kept[:, None]).amax(dim=0)
    return kept > 0


def box_round(masks: Tensor) -> Tensor:
    """Round the cells that reach a third of their mask's highest value."""
    edges = []
    for profile in (masks.amax(dim=1), masks.amax(dim=2)):
        so_far = (profile >= profile.amax(dim=1, keepdim=True) / 3).float().cumsum(dim=1)
        before, within = (so_far == 0).float(), (so_far < so_far[:, -1:]).float()
        edges.append((before.mean(dim=1), within.mean(dim=1) + 1 / torch.ones_like(before).sum(1)))
    (left, right), (top, bottom) = edges
    return torch.stack([left, top, right, bottom], dim=1)

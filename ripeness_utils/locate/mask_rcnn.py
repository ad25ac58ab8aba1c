"""torchvision's Mask R-CNN, on a timm backbone that knows only ImageNet."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..network import ImageModel, timm_model
from ..recipe import Recipe
from .segmenter import Segmenter

PROPOSALS = 64  # per picture; the usual 512 are for scenes with dozens of things in them


class MaskRcnn(ImageModel):
    takes_half_precision = False  # its boxes would move by whole pixels

    def __init__(self, recipe: Recipe, *, pretrained: bool = False) -> None:
        from torchvision.models.detection import anchor_utils, faster_rcnn, mask_rcnn

        super().__init__(recipe, timm_model(recipe, pretrained, features_only=True, out_indices=4))
        if recipe.pretrained:  # a batch of two would only spoil their statistics
            self.frozen += [m for m in self.backbone.modules() if isinstance(m, nn.BatchNorm2d)]
        width, size = recipe.pyramid, recipe.image_size
        stages = [level.shape[1] for level in self.dry_run(self._stages, recipe)]
        anchors = tuple((size * share,) for share in (0.08, 0.16, 0.3, 0.5, 0.8))
        self.head = mask_rcnn.MaskRCNN(
            _Pyramid(self._stages, stages, width),
            min_size=size,
            max_size=size,
            image_mean=[0, 0, 0],  # `_stages` scales them
            image_std=[1, 1, 1],
            rpn_anchor_generator=anchor_utils.AnchorGenerator(anchors, ((0.6, 1, 1.6),) * 5),
            rpn_pre_nms_top_n_train=300,
            rpn_pre_nms_top_n_test=100,
            rpn_post_nms_top_n_train=2 * PROPOSALS,
            rpn_post_nms_top_n_test=PROPOSALS // 2,
            box_batch_size_per_image=PROPOSALS,
            box_detections_per_img=4,
            box_head=faster_rcnn.TwoMLPHead(width * 7**2, 4 * width),
            box_predictor=faster_rcnn.FastRCNNPredictor(4 * width, 2),
            mask_head=mask_rcnn.MaskRCNNHeads(width, (width,) * 4, 1),
            mask_predictor=mask_rcnn.MaskRCNNPredictor(width, width, 2),
        )
        self.to(memory_format=torch.channels_last)

    def _stages(self, images: Tensor) -> list[Tensor]:
        return self.backbone(self.scaled(images))

    def loss(self, images: Tensor, instances: Tensor) -> Tensor:
        """`instances` numbers each fruit's pixels from 1."""
        losses = self.head(list(images), list(map(_target, instances)))
        return torch.stack(list(losses.values())).sum()

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        """N × H × W, true on the fruit that is both surest and largest."""
        masks = torch.zeros_like(images[:, 0], dtype=torch.bool)
        for k, found in enumerate(self.head(list(images))):
            if len(each := found["masks"][:, 0] > 0.5):
                masks[k] = each[(found["scores"] ** 2 * each.sum(dim=(1, 2)).sqrt()).argmax()]
        return (masks,)


def build_remover(name: str, recipe: Recipe, *, pretrained: bool = False) -> ImageModel:
    if name == "fast":
        return Segmenter(recipe, 1, pretrained=pretrained)
    return MaskRcnn(recipe, pretrained=pretrained)


class _Pyramid(nn.Module):
    def __init__(self, stages: Callable[[Tensor], list[Tensor]], widths: list[int], width: int):
        from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelMaxPool

        super().__init__()
        self.stages, self.out_channels = stages, width
        self.pyramid = FeaturePyramidNetwork(widths, width, LastLevelMaxPool())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.pyramid({str(k): level for k, level in enumerate(self.stages(images))})


def _target(instances: Tensor) -> dict[str, Tensor]:
    from torchvision.ops import masks_to_boxes

    numbers = instances.unique()
    masks = instances == numbers[numbers > 0, None, None]
    boxes = masks_to_boxes(masks)
    boxes[:, 2:] += 1  # from the last pixel to its far edge
    labels = torch.ones(len(masks), dtype=torch.long, device=masks.device)
    return {"boxes": boxes, "labels": labels, "masks": masks.byte()}

"""A recipe: how one network is built, fed and trained. In a file, its keys are one table."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from .common.errors import Settings, Share

Probability = Annotated[float, Field(ge=0, le=1)]
Scaling = Literal["backbone", "centred", "dataset"]
Background = Literal["none", "canny", "mask_rcnn", "fast"]
TRAINED_REMOVERS = ("mask_rcnn", "fast")
Cut = Literal["box", "splash", "both"]


class NetworkSettings(Settings):
    backbone: str = "resnet18.tv_in1k"
    pretrained: bool = True
    image_size: int = Field(default=112, ge=32, le=1024)
    scaling: Scaling = "backbone"
    frozen: float = Field(default=0, ge=0, le=1)  # this share of its layers, from the input on
    he_uniform: bool = False  # with zero biases, for all that is not pretrained
    dropout: Share = 0
    mirrored: bool = False  # grade by the mean features of a photo's four mirror images
    reconstruction: Share = 0  # of the loss; above 0, the network is an autoencoder-classifier
    surface: bool = False  # fit only the head, on the peel's texture and measured blemishes
    days_loss: float = Field(default=0, ge=0)  # the weight of also predicting the days left
    akin: list[NonNegativeInt] = Field(default_factory=list)  # a hint: see Segmenter
    bunched: list[str] = Field(default_factory=lambda: ["banana"])  # of these, a bunch is one fruit
    pyramid: int = Field(default=256, ge=8)  # channels in Mask R-CNN's new layers


class TrainingSettings(Settings):
    epochs: PositiveInt = 8
    epoch_photos: PositiveInt | None = None  # else as many as there are training photos
    batch_size: int = Field(default=32, ge=2)
    balanced: bool = True  # draw every grade equally often
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(default=3e-4, gt=0)
    head_rate_factor: float = Field(default=10, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    schedule: Literal["cosine", "constant", "steps", "plateau"] = "cosine"
    warmup: Share = 0  # of all steps
    decay: float = Field(default=0.1, gt=0, le=1)  # the rate's factor at a step or a plateau ...
    decay_epochs: PositiveInt = 15  # ... of so many epochs
    keep: Literal["best", "last"] = "best"  # of the epochs, by validation
    watch: Literal["mae", "accuracy"] = "mae"
    patience: PositiveInt | None = None  # stop after so many epochs that are no better
    half_precision: bool = True  # for the layers' arithmetic in training, where that is quicker


FIXED_BY_SURFACE = {"frozen", "min_crop_area", "zoom", "rotation"}
FIXED_BY_SURFACE |= TrainingSettings.model_fields.keys() - {"epochs", "balanced"}


class AugmentationSettings(Settings):
    min_crop_area: float = Field(default=0.6, gt=0, le=1)
    zoom: float = Field(default=1, ge=1)  # in or out, by up to this factor
    flips: bool = True
    rotation: float = Field(default=20, ge=0, le=180)
    brightness: float = Field(default=0.25, ge=0, lt=1)
    contrast: float = Field(default=0.25, ge=0, lt=1)
    augmentation: str | None = None  # a function from my_parts.py, applied last


class SceneSettings(Settings):
    """A study with a locator trains on synthetic scenes, in place of `min_crop_area` and `zoom`."""

    crop: bool = True  # grade the fruit's box, not the whole frame
    smallest: float = Field(default=0.65, gt=0)  # the fruit's length over the picture's side
    largest: float = Field(default=1.3, gt=0)
    pasted: Probability = 0.5  # put on another background
    bunches: Probability = 0.2  # of those, multiplied
    hands: Probability = 0.15
    leaves: Probability = 0.3
    faded: Probability = 0  # of the pasted, turned dark and grey; it would make a grade wrong
    greened: Share = 0  # of the draws: middle grades recoloured green, as the first grade
    repainted: Share = 0  # of the draws: recoloured into any grade that the study's [colour] tells
    spoiled: Share = 0  # of the draws: painted with damage, as the last grade; or only with scars
    browning: list[str] = Field(default_factory=lambda: ["banana"])  # others wrinkle and rot
    tint: Share = 0.15  # how far the light's colour strays from white


class RemovalSettings(Settings):
    background: Background = "none"  # what removes it
    cut: Cut = "box"
    clutter: bool = False  # photos on a plain background are pasted into clutter first


class Recipe(
    RemovalSettings, SceneSettings, AugmentationSettings, TrainingSettings, NetworkSettings
):
    """The defaults are the course recipe."""

    def unused_keys(self, *, locator: bool) -> dict[str, str]:
        """The keys that change nothing when this recipe trains a head, each with the reason."""
        unused = {"akin": "it is for [removal.fast]", "pyramid": "it is for [removal.mask_rcnn]"}
        unused["bunched"] = "it is for [locator]"
        if locator:
            why = "a study with a locator sizes its fruit by smallest and largest"
            unused |= dict.fromkeys(("min_crop_area", "zoom"), why)
            if not self.spoiled:
                unused["browning"] = "no fruit is spoiled"
            if not (self.pasted or self.greened or self.repainted):
                unused |= dict.fromkeys(("bunches", "faded"), "no fruit is pasted")
        else:
            unused |= dict.fromkeys(
                SceneSettings.model_fields, "only a study with a locator has scenes"
            )
        if self.background == "none":
            unused["cut"] = "no background is removed"
        if self.schedule in ("cosine", "constant"):
            unused |= dict.fromkeys(("decay", "decay_epochs"), f"the schedule is {self.schedule}")
        if self.keep == "last" and not self.patience and self.schedule != "plateau":
            unused["watch"] = "the last epoch is kept, whatever validation says"
        if self.reconstruction:
            unused["dropout"] = "an autoencoder does not use its backbone's dense layers"
        if self.surface:
            why = "only a head is fitted, on whole frames, unless you set surface=false"
            unused |= dict.fromkeys(FIXED_BY_SURFACE, why)
        return unused

"""A recipe: how one network is built, fed and trained."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from .errors import Settings
from .sources.base import Share

Chance = Annotated[float, Field(ge=0, le=1)]
Scaling = Literal["backbone", "centred", "dataset"]
Background = Literal["none", "canny", "mask_rcnn", "fast"]
TRAINED_REMOVERS = ("mask_rcnn", "fast")
Cut = Literal["box", "splash", "both"]
SCENE_KEYS: tuple[str, ...] = (
    "crop",
    "smallest",
    "largest",
    "pasted",
    "bunches",
    "hands",
    "leaves",
    "faded",
)
SCENE_KEYS += ("greened", "tint")


class Recipe(Settings):
    """How every head is trained. The defaults are the course recipe."""

    backbone: str = "resnet18.tv_in1k"
    pretrained: bool = True
    frozen: float = Field(default=0, ge=0, le=1)  # this share of its layers, from the input on
    he_uniform: bool = False  # with zero biases, for all that is not pretrained
    dropout: Share = 0
    reconstruction: Share = 0  # of the loss; above 0, the network is an autoencoder-classifier
    days_loss: float = Field(default=0, ge=0)  # the weight of also guessing the days that are left
    scaling: Scaling = "backbone"
    background: Background = "none"  # what removes it
    cut: Cut = "box"
    clutter: bool = False  # photos on a plain ground are pasted into clutter first
    image_size: int = Field(default=112, ge=32, le=1024)
    epochs: PositiveInt = 8
    epoch_photos: PositiveInt | None = None  # else as many as there are training photos
    keep: Literal["best", "last"] = "best"  # of the epochs, by validation
    watch: Literal["mae", "accuracy"] = "mae"
    patience: PositiveInt | None = None  # stop after so many epochs that are no better
    optimiser: Literal["adamw", "sgd"] = "adamw"
    schedule: Literal["cosine", "constant", "steps", "plateau"] = "cosine"
    decay: float = Field(default=0.1, gt=0, le=1)  # the rate's factor at a step or a plateau ...
    decay_epochs: PositiveInt = 15  # ... of so many epochs
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=3e-4, gt=0)
    warmup: Share = 0  # of all steps
    head_rate_factor: float = Field(default=10, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    half_precision: bool = True  # for the layers' arithmetic in training, where that is quicker
    balanced: bool = True
    min_crop_area: float = Field(default=0.6, gt=0, le=1)
    zoom: float = Field(default=1, ge=1)  # in or out, by up to this factor
    flips: bool = True
    rotation: float = Field(default=20, ge=0, le=180)
    brightness: float = Field(default=0.25, ge=0, lt=1)
    contrast: float = Field(default=0.25, ge=0, lt=1)
    mirrored: bool = False  # grade by the mean features of a photo's four mirror images
    # A study with a locator stages scenes, by these in place of `min_crop_area` and `zoom`.
    crop: bool = True  # grade the fruit's box, not the whole frame
    smallest: float = Field(default=0.65, gt=0)  # the fruit's length over the picture's side
    largest: float = Field(default=1.3, gt=0)
    pasted: Chance = 0.5  # put on another ground
    bunches: Chance = 0.2  # of those, multiplied
    hands: Chance = 0.15
    leaves: Chance = 0.3
    faded: Chance = 0  # of the pasted, turned dark and grey; it would make a grade wrong
    greened: Share = 0  # of the draws: middle grades recoloured green, as the first grade
    tint: Share = 0.15  # how far the light's colour strays from white
    akin: list[NonNegativeInt] = Field(default_factory=list)  # the locator's hint: see Locator
    pyramid: int = Field(default=256, ge=8)  # channels in Mask R-CNN's new layers

    def unused_keys(self, *, locator: bool) -> dict[str, str]:
        """The keys that change nothing when this recipe trains a head, each with the reason."""
        unused = {"akin": "it is for [locator]", "pyramid": "it is for [removal.mask_rcnn]"}
        if locator:
            why = "a study with a locator sizes its fruit by smallest and largest"
            unused |= dict.fromkeys(("min_crop_area", "zoom"), why)
            if not (self.pasted or self.greened):
                unused |= dict.fromkeys(("bunches", "faded"), "no fruit is pasted")
        else:
            unused |= dict.fromkeys(SCENE_KEYS, "only a study with a locator stages scenes")
        if self.background == "none":
            unused["cut"] = "no background is removed"
        if self.schedule in ("cosine", "constant"):
            unused |= dict.fromkeys(("decay", "decay_epochs"), f"the schedule is {self.schedule}")
        if self.keep == "last" and not self.patience and self.schedule != "plateau":
            unused["watch"] = "the last epoch is kept, whatever validation says"
        if self.reconstruction:
            unused["dropout"] = "an autoencoder does not use its backbone's dense layers"
        return unused

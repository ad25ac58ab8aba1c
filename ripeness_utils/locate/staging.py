"""Scenes with several fruit, for the detector: views of photos, and cut-out fruit laid on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from ..recipe import Recipe
from . import drawings

Point = tuple[float, ...]
MOST_IN_A_PILE = 40
DECOYS, CRATES, ALIKE = 0.25, 0.25, 0.65  # shares of the scenes


class CutOut(NamedTuple):
    image: Image.Image  # RGBA, trimmed to the fruit
    kind: int
    bunched: bool
    colour: Sequence[float] = ()  # its mean


@dataclass
class Scene:
    image: Image.Image
    instances: Image.Image  # 0 on the background, and 1, 2, ... on each fruit
    kinds: list[int] = field(default_factory=list)  # of those fruit
    somewhere: int = 0  # the kind of its fruit, if nobody has outlined them

    @classmethod
    def of(cls, image: Image.Image, somewhere: int = 0) -> "Scene":
        return cls(image, Image.new("L", image.size), [], somewhere)

    def view(self, size: int, share: float, generator: np.random.Generator) -> "Scene":
        """A random window, about this share of the short side across, turned or mirrored."""
        stretch = np.exp(generator.uniform(-0.15, 0.15) * np.array([1, -1]))
        sides = np.minimum(share * min(self.image.size) * stretch, self.image.size)
        corner = generator.random(2) * (self.image.size - sides)
        window, turn = (*corner, *(corner + sides).clip(max=self.image.size)), generator.integers(8)
        image = self.image.resize((size, size), Image.Resampling.BILINEAR, window)
        instances = self.instances.resize((size, size), Image.Resampling.NEAREST, window)
        if turn < 7:
            image, instances = (
                each.transpose(Image.Transpose(int(turn))) for each in (image, instances)
            )
        return Scene(image, instances, list(self.kinds), self.somewhere)

    def lay(
        self, sprite: Image.Image, centre: Point, number: int | None, shadow: Point | None = None
    ) -> None:
        """`number` is the fruit's; 0 for a thing that hides fruit; or None for a calyx or a leaf,
        which must not split a fruit in two."""
        left, top = round(centre[0] - sprite.width / 2), round(centre[1] - sprite.height / 2)
        cover = sprite.getchannel("A")
        if shadow:
            spread = max(2, min(sprite.size) // 10)
            soft = ImageOps.expand(cover, 2 * spread).filter(ImageFilter.BoxBlur(spread))
            x, y = (round((offset - 2) * spread) for offset in shadow)
            self.image.paste("black", (left + x, top + y), soft.point([v // 2 for v in range(256)]))
        self.image.paste(sprite, (left, top), sprite)
        if number is not None:
            self.instances.paste(number, (left, top), cover.point([0] * 128 + [255] * 128))


@dataclass(frozen=True)
class Stager:
    """Lays things on scenes, by chance."""

    generator: np.random.Generator

    def pile(
        self, scene: Scene, fruit: list[CutOut], length: float, gaps: tuple[float, float]
    ) -> list[Point]:
        """Each fruit lies beside an earlier one. At a gap of 1, two round ones just touch."""
        side, shadow = scene.image.width, self._shadow()
        margin = min(length / 2, side / 2)
        placed: list[tuple[Point, float]] = []
        for each in fruit:
            sprite = self._posed(each.image, length * self.generator.uniform(0.8, 1.15))
            radius = sum(sprite.size) / 4
            centre = self.generator.uniform(margin * 0.7, side - margin * 0.7, 2)
            for _ in range(20 if placed else 0):
                other, its_radius = placed[self.generator.integers(len(placed))]
                angle = self.generator.uniform(0, 2 * math.pi)
                apart = (radius + its_radius) * self.generator.uniform(*gaps)
                centre = np.array(other) + apart * np.array([math.cos(angle), math.sin(angle)])
                x, y = centre.tolist()
                is_inside = radius * 0.7 < min(x, y) and max(x, y) < side - radius * 0.7
                if is_inside and all(
                    math.dist((x, y), c) >= gaps[0] * (radius + r) for c, r in placed
                ):
                    break
            else:
                if placed:  # there is no room for it
                    continue
            scene.kinds.append(each.kind)
            scene.lay(sprite, tuple(centre), len(scene.kinds), shadow)
            placed.append((tuple(centre.tolist()), radius))
        return [centre for centre, _ in placed]

    def bunch(self, scene: Scene, fruit: CutOut, count: int, length: float, centre: Point) -> None:
        """Copies that lie side by side, and count as one."""
        scene.kinds.append(fruit.kind)
        angle, fan = self.generator.uniform(0, 360), self.generator.uniform(-14, 14)
        across = np.array([math.sin(math.radians(angle)), math.cos(math.radians(angle))])
        step, shadow = across * length * self.generator.uniform(0.1, 0.2), self._shadow()
        for place in np.arange(count) - (count - 1) / 2:
            sprite = _turned(fruit.image, length, angle + fan * place)
            scene.lay(sprite, tuple(centre + place * step), len(scene.kinds), shadow)

    def prop(
        self, scene: Scene, sprites: list[Image.Image], length: float, at: Point, hides: bool = True
    ) -> None:
        """A hand, a calyx or a decoy, near a point."""
        sprite = self._posed(sprites[self.generator.integers(len(sprites))], length)
        centre = tuple(at + self.generator.uniform(-0.25, 0.25, 2) * length)
        scene.lay(sprite, centre, 0 if hides else None, self._shadow())

    def fill(self, scene: Scene, fruit: list[CutOut], other: Image.Image, recipe: Recipe) -> None:
        """With the first of `fruit` as a bunch, or with a pile of all that are not bunched."""
        side, chance = scene.image.width, self.generator.random
        # Half are close-ups, as most people's photos are.
        smallest = recipe.smallest if chance() < 0.6 else max(recipe.smallest, recipe.largest / 3)
        length = side * smallest * (recipe.largest / smallest) ** chance()
        loose = [each for each in fruit if not each.bunched]
        if loose and chance() < DECOYS:  # or any pasted edge would pass for a fruit
            decoy = other.resize(loose[-1].image.size)
            decoy.putalpha(loose[-1].image.getchannel("A"))
            self.prop(scene, [decoy], side * self.generator.uniform(0.15, 0.8), self._point(side))
        if not fruit[0].bunched:
            self._fill_with_pile(scene, loose, length, recipe)
            return
        length = max(length, side * (0.2 + 0.5 * chance()))
        self._fill_with_bunch(scene, fruit[0], length, recipe)
        if chance() < 0.15:
            self.pile(scene, loose[:3], length / 3, (0.8, 1.6))

    def _fill_with_bunch(self, scene: Scene, fruit: CutOut, length: float, recipe: Recipe) -> None:
        chance, centre = self.generator.random, self._point(scene.image.width)
        hands, _ = _props()
        if held := chance() < recipe.hands:
            self.prop(scene, hands, length * 0.9, centre)
        count = self.generator.integers(2, 7) if chance() < recipe.bunches else 1
        faded = _faded(fruit, self.generator) if chance() < recipe.faded else fruit
        self.bunch(scene, faded, int(count), length, centre)
        if held and chance() < 0.5:
            self.prop(scene, hands, length * 0.5, centre)

    def _fill_with_pile(
        self, scene: Scene, loose: list[CutOut], length: float, recipe: Recipe
    ) -> None:
        side, chance = scene.image.width, self.generator.random
        hands, greenery = _props()
        if is_crate := chance() < CRATES:
            length = side * self.generator.uniform(0.11, 0.36)
        most = min(MOST_IN_A_PILE, math.ceil((side / length) ** 2 * (1.2 if is_crate else 0.6)))
        count = most if is_crate else 1 + int(min(most, 9) * chance() ** 1.3)
        if chance() < ALIKE:  # then no change of colour shows where one fruit ends
            loose = sorted(loose, key=lambda each: math.dist(each.colour, loose[0].colour))[:4]
        loose = [loose[k % len(loose)] for k in range(count)]
        if count == 1 and chance() < recipe.hands:
            self.prop(scene, hands, length * 2, (side / 2, side / 2))
        gaps = (0.65, 1.0) if is_crate or chance() < 0.8 else (0.9, 2.0)
        for centre in self.pile(scene, loose, length, gaps):
            if chance() < recipe.leaves:
                self.prop(
                    scene,
                    greenery,
                    length * (0.4 + chance() * (1 if is_crate else 1.4)),
                    centre,
                    hides=False,
                )

    def _posed(self, sprite: Image.Image, length: float) -> Image.Image:
        return _turned(sprite, length, self.generator.uniform(0, 360))

    def _point(self, side: int) -> Point:
        return tuple(self.generator.uniform(0.25, 0.75, 2) * side)

    def _shadow(self) -> Point | None:
        return (
            tuple(self.generator.uniform(-1.5, 1.5, 2)) if self.generator.random() < 0.7 else None
        )


def _turned(sprite: Image.Image, length: float, degrees: float) -> Image.Image:
    size = [max(2, round(side * length / max(sprite.size))) for side in sprite.size]
    turned = sprite.resize(size, Image.Resampling.BILINEAR).rotate(
        degrees, Image.Resampling.BILINEAR, expand=True
    )
    return turned.crop(turned.getbbox())


def _faded(fruit: CutOut, generator: np.random.Generator) -> CutOut:
    """Greyer, blotchy, and darker or paler: a black or a washed-out one has to be found too."""
    pixels = np.array(fruit.image, np.float32)
    colours, grey = pixels[..., :3], pixels[..., :3].mean(axis=2, keepdims=True)
    coarse = Image.fromarray(generator.random((generator.integers(3, 20), 12), np.float32))
    patches = np.array(coarse.resize(fruit.image.size, Image.Resampling.BICUBIC))[..., None]
    shade = (generator.uniform(0.15, 1.6) + generator.random() ** 2 * 2 * (patches - 0.5)).clip(
        0.12
    )
    colours[:] = (grey + (colours - grey) * generator.uniform(0.1, 0.7)) * shade
    colours *= generator.uniform((1, 0.8, 0.8), (1.2, 1, 1.1))
    return fruit._replace(image=Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))


@cache
def _props() -> tuple[list[Image.Image], list[Image.Image]]:
    hands, greenery = drawings.hands(24, 96), drawings.greenery(96, 96)
    return list(map(Image.fromarray, hands)), list(map(Image.fromarray, greenery))

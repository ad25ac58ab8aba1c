"""What the photo sets lack, drawn: patterned backgrounds, hands and greenery."""

import numpy as np
from PIL import Image
from scipy import ndimage

SKIN = np.array([(250, 215, 195), (225, 170, 135), (185, 125, 90), (95, 60, 42)])


def patterns(count: int, size: int, seed: int) -> np.ndarray:
    """N × size × size × 3 bytes: walls, wood, stone, stripes, checks and dots."""
    generator = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    backgrounds = []
    for number in range(count):
        waves = generator.uniform(5, 40)
        field = (
            (y + 1) / 2 * generator.choice([0, 0.3]),
            _noise(generator, size, 3, 70),
            _noise(generator, size, *[round(waves)] * 2),
            np.sin(waves * y) > generator.uniform(-0.5, 0.8),
            (np.sign(np.sin(waves * x)) + np.sign(np.sin(waves * y)) + 2) / 4,
            np.sin(waves * x) * np.sin(waves * y) > 0.6,
        )[number % 6]
        first = _colour(generator)
        second = (
            _colour(generator) if generator.random() < 0.5 else first * generator.uniform(0.4, 0.9)
        )
        backgrounds.append(first + (second - first) * field[..., None])
    return np.clip(backgrounds, 0, 255).astype(np.uint8)


def hands(count: int, size: int) -> np.ndarray:
    """N × size × size × 4 bytes: a palm at the bottom, with fingers that reach past the centre."""
    generator = np.random.default_rng(1)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    drawn = []
    for _ in range(count):
        depth = 1 - ((x / 0.5) ** 2 + ((y - 0.55) / 0.45) ** 2)
        for place in np.linspace(-0.36, 0.36, 4):
            across = x - place - (place * generator.uniform(0, 0.7)) * (0.4 - y)
            beyond = y - y.clip(generator.uniform(-0.8, -0.2), 0.5)
            depth = np.maximum(depth, 1 - (across**2 + beyond**2) / 0.125**2)
        tone = generator.uniform(0, len(SKIN) - 1)
        skin = np.array([np.interp(tone, range(len(SKIN)), channel) for channel in SKIN.T])
        drawn.append(_sprite(depth, skin, generator))
    return np.stack(drawn)


def greenery(count: int, size: int) -> np.ndarray:
    """N × size × size × 4 bytes: a calyx at the centre, with a stalk or a leaf or both.

    Without it, anything green on a red tomato would make it Unripe.
    """
    generator = np.random.default_rng(2)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    drawn = []
    for number in range(count):
        sepals = (
            np.abs(np.cos(2.5 * np.arctan2(y, x) + 2 * np.hypot(x, y) * generator.normal())) ** 6
        )
        depth = 1 - np.hypot(x, y) / (0.08 + generator.uniform(0.1, 0.5) * sepals)
        if number % 4 in (1, 3):
            across = x - generator.uniform(-0.5, 0.5) * y**2
            depth = np.maximum(depth, 1 - (across / generator.uniform(0.04, 0.1)) ** 2 - y**20)
        if number % 4 in (2, 3):
            depth = np.maximum(
                depth, 1 - np.abs(y) / generator.uniform(0.2, 0.4) - ((x - 0.55) / 0.45) ** 2
            )
        green = np.array(
            [generator.uniform(0.5, 0.9), 1, generator.uniform(0.2, 0.5)]
        ) * generator.uniform(60, 190)
        sprite = _sprite(depth, green, generator)
        if number % 3 == 0:  # a calyx darkens and crumples as it dries, which is no sign of rot
            creases = _noise(generator, size, 24, 24).clip(0, 1)[..., None]
            sprite[..., :3] = sprite[..., :3] * (0.1 + 0.6 * creases)
        drawn.append(sprite)
    return np.stack(drawn)


def _sprite(depth: np.ndarray, colour: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """`depth` is 0 at the outline and 1 at the core."""
    shade = 0.5 + 0.4 * np.sqrt(depth.clip(0, 1)) + 0.2 * _noise(generator, len(depth), 8, 20)
    cover = ndimage.gaussian_filter(255.0 * (depth > 0), 0.6)
    return np.dstack([colour * shade[..., None], cover]).clip(0, 255).astype(np.uint8)


def _colour(generator: np.random.Generator) -> np.ndarray:
    """Grey, wood-coloured or anything at all, from black to white."""
    hues = np.ones(3), np.array([1, 0.75, 0.5]), generator.uniform(0.1, 1, 3)
    return hues[generator.integers(3)] * generator.uniform(0, 280) + generator.normal(0, 4, 3)


def _noise(generator: np.random.Generator, size: int, columns: int, rows: int) -> np.ndarray:
    coarse = Image.fromarray(generator.random((rows, columns), np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))

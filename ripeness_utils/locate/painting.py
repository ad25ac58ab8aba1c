"""Painting a sound fruit into another grade, or scarring it within its own.

Each grade comes from a few photographers, whose cultivars and light would otherwise be taken for
its mark. A crop is size × size × 4 bytes, of which the fourth is the fruit's mask.
"""

import warnings

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

# Mould that is white, grey-green and black; and rot that is brown and pale. As shares of the light.
DECAY = np.array(
    [(0.95, 0.93, 0.85), (0.5, 0.52, 0.42), (0.15, 0.12, 0.1), (0.5, 0.32, 0.15), (0.8, 0.68, 0.45)]
)


def recoloured(crop: np.ndarray, hue: float, new_hue: float, generator: Generator) -> np.ndarray:
    """Colours near the peel's `hue` are turned in L*a*b*. A calyx or a bruise keeps its own."""
    from skimage.color import lab2rgb, rgb2lab

    lightness, a, b = np.moveaxis(rgb2lab(crop[..., :3]), 2, 0)
    colour, turn = a + 1j * b, new_hue - hue
    apart = np.abs(np.angle(colour * np.exp(-1j * np.radians(hue)), deg=True))
    is_peel = (1.6 - apart / 35).clip(0, 1)
    dulled = generator.uniform(0.7, 1.05) * (1 - is_peel * np.clip(turn / 240, -0.25, 0.25))
    colour *= np.exp(1j * np.radians(turn) * is_peel) * dulled  # green is less vivid than red
    with warnings.catch_warnings(action="ignore"):  # of colours that sRGB lacks
        return _with(crop, 255 * lab2rgb(np.dstack([lightness, colour.real, colour.imag])))


def browned(crop: np.ndarray, share: float, generator: Generator) -> np.ndarray:
    """Flecks or blotches on this share of the peel."""
    rgb, patches = (
        crop[..., :3],
        _patches(crop, share, np.exp(generator.uniform(1.4, 3.2)), generator),
    )
    brown = generator.uniform((1, 0.55, 0.3), (1, 0.85, 0.6)) * generator.uniform(0.12, 0.45)
    return _with(crop, rgb + (brown * rgb.max(axis=2, keepdims=True) - rgb) * patches[..., None])


def decayed(crop: np.ndarray, generator: Generator) -> np.ndarray:
    """Wrinkled, or rotting, or both."""
    chance = generator.random()
    crop = _wrinkled(crop, generator) if chance < 0.75 else crop
    return _rotting(crop, generator) if chance > 0.5 else crop


def _wrinkled(crop: np.ndarray, generator: Generator) -> np.ndarray:
    """Wavy ridges, lit from one side, with a glint on their steepest slopes."""
    size, rgb, ridges = len(crop), crop[..., :3].astype(np.float32), generator.uniform(14, 60)
    bent = np.mgrid[:size, :size] + _noise(size, 5, 5, generator) * generator.uniform(1, 4)
    straight = _noise(size, ridges, ridges / generator.uniform(1.5, 5), generator)
    height = np.abs(ndimage.map_coordinates(straight, bent, order=1, mode="reflect"))
    slope = np.gradient(height, axis=0)
    where = ndimage.gaussian_filter(_patches(crop, generator.uniform(0.35, 1), 3, generator), 3)
    slope *= where * (crop[..., 3] > 127) / slope.std()
    shade = 1 + generator.uniform(0.04, 0.13) * slope
    shine = (ndimage.gaussian_filter(rgb.min(axis=2), 5) + 25) * generator.uniform(0.1, 0.6)
    return _with(crop, rgb * shade[..., None] + (shine * (slope - 0.7).clip(0, 2))[..., None])


def _rotting(crop: np.ndarray, generator: Generator) -> np.ndarray:
    """Grainy patches, each in a darker halo."""
    size, rgb = len(crop), crop[..., :3].astype(np.float32)
    patches, grain = (
        _patches(crop, generator.uniform(0.1, 0.45), 3, generator),
        generator.uniform(25, 80),
    )
    texture = 1 + 0.12 * (_noise(size, grain, grain, generator) + _noise(size, 10, 10, generator))
    light = ndimage.gaussian_filter(rgb.max(axis=2), 6) * texture
    halo = (2 * ndimage.gaussian_filter(patches, 3)).clip(0, 1) * (crop[..., 3] > 127)
    rgb *= 1 - halo[..., None] * generator.uniform(0.1, 0.5)
    return _with(
        crop, rgb + (generator.choice(DECAY) * light[..., None] - rgb) * patches[..., None]
    )


def _patches(crop: np.ndarray, share: float, across: float, generator: Generator) -> np.ndarray:
    """From 0 to 1, and high on this share of the peel. About so many patches fit `across`."""
    layers = (1, across), (0.35, 3 * across), (0.15, 40)
    field = sum(weight * _noise(len(crop), n, n, generator) for weight, n in layers)
    peel = crop[..., 3] > 127
    above = field - np.quantile(np.extract(peel, field), 1 - share)
    return (above * generator.uniform(2, 6) + 0.5).clip(0, 1) * peel


def _noise(size: int, rows: float, columns: float, generator: Generator) -> np.ndarray:
    coarse = Image.fromarray(generator.standard_normal((int(rows), int(columns)), np.float32))
    smooth = np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))
    return smooth / smooth.std()


def _with(crop: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    return np.dstack([rgb.clip(0, 255).round().astype(np.uint8), crop[..., 3]])

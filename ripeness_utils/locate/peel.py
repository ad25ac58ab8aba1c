"""The colour of a fruit's peel, in CIE L*a*b*. It is tensor arithmetic, for the ONNX graph."""

import torch
from torch import Tensor

NEUTRAL = 0.35  # the saturation up to which a pixel may be something white or grey
CORRECTION = 0.7  # of the light's estimated colour, since pale wood passes for warm light
# From linear sRGB to XYZ, over the D65 white.
XYZ = ((0.43395, 0.37621, 0.18984), (0.21267, 0.71516, 0.07217), (0.01776, 0.10948, 0.87276))


def white_balance(frame: Tensor) -> Tensor:
    """Gains for red, green and blue that make a frame's bright, nearly grey pixels greyer.
    A frame with few of those is left almost as it is."""
    pixels = (frame[8::16, 8::16].reshape(-1, 3) / 255).clamp(min=0.01)
    saturation, brightness = 1 - pixels.amin(dim=1) / pixels.amax(dim=1), pixels.mean(dim=1) ** 2
    weights = brightness * (-((saturation / NEUTRAL) ** 4)).exp()
    cast = pixels.log() - pixels.log().mean(dim=1, keepdim=True)
    light = (weights[:, None] * cast).sum(dim=0) / (weights.sum() + 0.02 * brightness.sum())
    return (-CORRECTION * light).exp()


def peel_colour(crops: Tensor, gains: Tensor | float = 1.0) -> Tensor:
    """N × 3: the median L*, a* and b* of each crop's pixels in its mask, the fourth channel."""
    pixels = crops[:, 2::4, 2::4].flatten(1, 2).float() / 255
    colours, mask = to_lab((pixels[..., :3] * gains).clamp(max=1)), pixels[..., 3]
    on_peel = mask >= mask.amax(dim=1, keepdim=True) / 2
    ordered = torch.where(on_peel[:, None], colours.mT, 1000).sort(dim=2).values
    middle = on_peel.long().sum(dim=1) // 2
    return ordered.gather(2, middle[:, None, None].expand(-1, 3, 1))[..., 0]


def to_lab(rgb: Tensor) -> Tensor:
    """From sRGB between 0 and 1, along the last axis."""
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = linear @ torch.tensor(XYZ, device=rgb.device).T
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(dim=-1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=-1)

"""Two detours round slow gradients on a CPU. The arithmetic stays the same."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Convolution(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if not (maps.is_cpu and self.weight.requires_grad and torch.is_grad_enabled()):
            return super().forward(maps)
        shape = (self.kernel_size, self.stride, self.padding, self.groups)
        if shape == _POINTWISE and (_DETOURS or maps.shape[2] == 1):
            mixed = F.linear(maps.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias)
            return mixed.permute(0, 3, 1, 2)
        # oneDNN has no quick way for a depthwise kernel that is taller than its maps.
        if _DETOURS and self.groups > 1 and maps.shape[2] < self.kernel_size[0]:
            above, beside = map(int, self.padding)
            taller = F.pad(maps, (0, 0, above, above))
            return F.conv2d(
                taller, self.weight, self.bias, self.stride, (0, beside), self.dilation, self.groups
            )
        return super().forward(maps)


_POINTWISE = ((1, 1), (1, 1), (0, 0), 1)
# With AVX-512, oneDNN's own ways are the quicker ones, except on maps of one pixel.
_DETOURS = torch.backends.cpu.get_cpu_capability() != "AVX512"


def quicken(network: nn.Module) -> None:
    for layer in network.modules():
        plain = type(layer) is nn.Conv2d and layer.padding_mode == "zeros"
        if plain and not isinstance(layer.padding, str):
            layer.__class__ = _Convolution

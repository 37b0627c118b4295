"""A sample of a convolution as the matmul that the device makes of it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from ttprobe import tt
from ttprobe_ops.precision.arguments import read
from ttprobe_ops.precision.matrix_engine import SAMPLE

_CHANNELS = 16
"""A pixel's channels are padded with zeros to a multiple of at most so many, which the engine adds too."""


def patches(op: tt.Op) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None] | None:
    """Some windows of the input as rows, the filters as columns, and the bias. None if they are laid out."""
    given = op.kwargs
    filters, bias = read(given["weight_tensor"]), given.get("bias_tensor")
    channels, window = given["in_channels"], _pair(given["kernel_size"])
    if tuple(filters.shape) != (given["out_channels"], channels, *window):
        return None
    image = read(given["input_tensor"]).reshape(
        given["batch_size"], given["input_height"], given["input_width"], -1
    )
    sides = _pair(given.get("padding", 0))
    top, bottom, left, right = sides if len(sides) == 4 else (sides[0], sides[0], sides[1], sides[1])
    padding = -channels % _CHANNELS
    image = F.pad(image[..., :channels], (0, padding, left, right, top, bottom))
    steps = zip(window, _pair(given.get("stride", 1)), _pair(given.get("dilation", 1)), strict=True)
    for axis, (size, stride, dilation) in enumerate(steps, 1):
        image = image.unfold(axis, (size - 1) * dilation + 1, stride)[..., ::dilation]
    places = image.shape[:3].numel()
    some = np.unravel_index(np.random.default_rng(0).permutation(places)[: 4 * SAMPLE], image.shape[:3])
    rows = image[tuple(map(torch.as_tensor, some))].permute(0, 2, 3, 1).flatten(1)
    columns = F.pad(filters.permute(0, 2, 3, 1), (0, padding)).flatten(1).T
    return rows, columns, None if bias is None else read(bias).reshape(1, -1)[:, : len(filters)]


def _pair(value: Any) -> tuple[int, ...]:
    return (value, value) if isinstance(value, int) else tuple(value)

"""The host's side of matmul.configs: random operands and the right answer, shared by a problem's cases."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch
import ttnn

from ttprobe_matmul.space import source
from ttprobe_matmul.space.nouns import Matmul

_ACTIVATIONS: dict[str | None, Callable[[torch.Tensor], torch.Tensor]] = {
    None: lambda values: values,
    "relu": torch.relu,
    "relu6": torch.nn.functional.relu6,
    "gelu": torch.nn.functional.gelu,
    "gelu_approx": torch.nn.functional.gelu,
    "silu": torch.nn.functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
_DEFAULT_REL_L2 = 0.04
_BFLOAT4_OUTPUT_REL_L2 = 0.25


class Values:
    def __init__(self, matmul: Matmul, seed: int) -> None:
        self._matmul = matmul
        generator = torch.Generator().manual_seed(seed)
        scales = {"a": 1, "w": matmul.k**-0.5, "bias": 0.5}
        self.operands = {
            name: (scales[name] * torch.randn(operand.shape, generator=generator)).bfloat16()
            for name, operand in source.operands(matmul, None).items()
        }
        self._tiled: dict[tuple[str, ttnn.DataType], ttnn.Tensor] = {}
        self._rounding: dict[tuple[str, ...], float] = {}

    def tiled(self, name: str, dtype: ttnn.DataType) -> ttnn.Tensor:
        """On the host."""
        if (name, dtype) not in self._tiled:
            self._tiled[name, dtype] = ttnn.from_torch(
                self.operands[name], dtype=dtype, layout=ttnn.TILE_LAYOUT
            )
        return self._tiled[name, dtype]

    @functools.cached_property
    def expected(self) -> torch.Tensor:
        """Of the operands before any rounding, so that a coarser dtype shows as error."""
        return self._result(self.operands)

    def tolerance(self, matmul: Matmul) -> float | None:
        """bfloat4_b operands alone are 11% off, so the limit grows by what their rounding is seen to cost."""
        dtypes = {name: getattr(matmul, f"{name}_dtype") for name in self.operands}
        if not (coarse := tuple(name for name, dtype in dtypes.items() if dtype == "bfloat4_b")):
            return None
        if coarse not in self._rounding:
            rounded = {name: ttnn.to_torch(self.tiled(name, ttnn.bfloat4_b)) for name in coarse}
            error = self._result(self.operands | rounded) - self.expected
            self._rounding[coarse] = float(error.norm() / self.expected.norm().clamp(min=1e-30))
        output = _BFLOAT4_OUTPUT_REL_L2 * (matmul.out_dtype == "bfloat4_b")
        return math.hypot(_DEFAULT_REL_L2, output) + self._rounding[coarse]

    def _result(self, operands: dict[str, torch.Tensor]) -> torch.Tensor:
        a, w = operands["a"].float(), operands["w"].float()
        product = (a.mT if self._matmul.transpose_a else a) @ (w.mT if self._matmul.transpose_b else w)
        return _ACTIVATIONS[self._matmul.activation](product + operands.get("bias", 0))


def values_of(matmul: Matmul) -> Values:
    names = "m", "k", "n", "batch", "w_batch", "transpose_a", "transpose_b", "bias", "activation"
    return _values(Matmul(**{name: getattr(matmul, name) for name in names}), torch.initial_seed())


_values = functools.lru_cache(maxsize=1)(Values)

"""The ops of a ViT-H block whose dispatch cost is probed, each with its expected output."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import ttnn

from ttprobe import tt

_SUBBLOCK_TILES = 4
_EPSILON = 1e-6


@dataclass(frozen=True)
class Size:
    tokens: int
    width: int
    qkv: int
    mlp: int
    columns: int
    """Of cores that hold the sharded activations, where the device has that many."""
    k_block: int

    def sharded_grid(self, device_columns: int) -> tuple[int, int]:
        columns = tt.largest_divisor(self.width // tt.TILE, min(self.columns, device_columns))
        return columns, self.tokens // tt.TILE

    def qkv_cores(self, per_core_n: int) -> int:
        return math.ceil(self.qkv / tt.TILE / per_core_n)


SIZES = {
    "model": Size(tokens=192, width=1280, qkv=4608, mlp=5120, columns=10, k_block=10),
    "small": Size(tokens=64, width=64, qkv=256, mlp=64, columns=2, k_block=1),
}


@dataclass(frozen=True)
class Op:
    call: Callable[[], ttnn.Tensor]
    expected: torch.Tensor
    dimensions: str
    cores: int


class Block:
    """The block-sharded activations, and the ops that are built on them."""

    def __init__(self, device: ttnn.MeshDevice, size: Size) -> None:
        self._device, self._size = device, size
        self._device_grid = device.compute_with_storage_grid_size()
        self._grid = size.sharded_grid(self._device_grid.x)
        self._host = torch.randn(1, 1, size.tokens, size.width).bfloat16()
        self._memory = tt.block_sharded(self._host.shape, self._grid)
        self._x = tt.upload(self._host, device, memory=self._memory)

    def s2i(self) -> Op:
        return self._sharded_op(
            lambda: ttnn.sharded_to_interleaved(self._x, ttnn.L1_MEMORY_CONFIG), self._host
        )

    def add(self) -> Op:
        return self._sharded_op(
            lambda: ttnn.add(self._x, self._x, memory_config=self._memory), 2 * self._host.double()
        )

    def layer_norm(self) -> Op:
        width = self._size.width
        weight, bias = (1 + 0.25 * torch.randn(width)).bfloat16(), (0.25 * torch.randn(width)).bfloat16()
        block_w = width // tt.TILE // self._grid[0]
        options = {
            name: tt.upload(values.reshape(1, 1, -1, tt.TILE), self._device, layout=ttnn.ROW_MAJOR_LAYOUT)
            for name, values in (("weight", weight), ("bias", bias))
        }
        config = ttnn.LayerNormShardedMultiCoreProgramConfig(
            compute_with_storage_grid_size=self._grid,
            subblock_w=tt.largest_divisor(block_w, _SUBBLOCK_TILES),
            block_h=1,
            block_w=block_w,
            inplace=False,
        )
        return self._sharded_op(
            lambda: ttnn.layer_norm(
                self._x, epsilon=_EPSILON, memory_config=self._memory, program_config=config, **options
            ),
            torch.nn.functional.layer_norm(
                self._host.double(), (width,), weight.double(), bias.double(), _EPSILON
            ),
        )

    def gelu(self) -> Op:
        size = self._size
        host = torch.randn(1, 1, size.tokens, size.mlp).bfloat16()
        x = tt.upload(host, self._device, memory=ttnn.L1_MEMORY_CONFIG)
        cores = min(host.numel() // tt.TILE**2, self._device_grid.x * self._device_grid.y)
        expected = torch.nn.functional.gelu(host.double())
        return Op(
            lambda: ttnn.gelu(x, memory_config=ttnn.L1_MEMORY_CONFIG),
            expected,
            f"{size.tokens}x{size.mlp}",
            cores,
        )

    def qkv(self, per_core_n: int, with_bias: bool) -> Op:
        size, device = self._size, self._device
        x = tt.upload(self._host, device, memory=ttnn.L1_MEMORY_CONFIG)
        w = tt.upload(torch.randn(size.width, size.qkv) / size.width**0.5, device, dtype=ttnn.bfloat8_b)
        host_bias = torch.randn(1, 1, 1, size.qkv).bfloat16()
        options = {
            "bias": tt.upload(host_bias, device) if with_bias else None,
            "memory_config": ttnn.L1_MEMORY_CONFIG,
            "compute_kernel_config": tt.compute_config(device, "HiFi2", fp32=True),
            "program_config": ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
                compute_with_storage_grid_size=self._device_grid,
                in0_block_w=size.k_block,
                out_subblock_h=1,
                out_subblock_w=math.gcd(per_core_n, _SUBBLOCK_TILES),
                per_core_M=size.tokens // tt.TILE,
                per_core_N=per_core_n,
                fuse_batch=True,
                mcast_in0=True,
            ),
        }
        expected = self._host.double() @ ttnn.to_torch(w).double() + (host_bias.double() if with_bias else 0)
        dimensions = f"{size.tokens}x{size.width}x{size.qkv}"
        return Op(lambda: ttnn.linear(x, w, **options), expected, dimensions, size.qkv_cores(per_core_n))

    def _sharded_op(self, call: Callable[[], ttnn.Tensor], expected: torch.Tensor) -> Op:
        return Op(call, expected, f"{self._size.tokens}x{self._size.width}", math.prod(self._grid))

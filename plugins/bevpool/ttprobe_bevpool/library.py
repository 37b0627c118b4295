"""BEVPoolv2 from stock ttnn ops, as the baseline.

ttnn's gather and scatter_add move one value at a time, so this uses neither. Whole cells are packed into
batches of up to 32; an embedding gathers each point's source row; a mask picks its depth weight; a batched
matmul sums each cell's points; and a second embedding puts the cells in order.
"""

from __future__ import annotations

import functools
import heapq
import math

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe_bevpool.geometry import CHANNELS, Indices, Ranks
from ttprobe_bevpool.tables import DEPTH_WIDTH, ROW_WIDTH

_K_BLOCK_TILES = 8


class LibraryPool:
    def __init__(self, ranks: Ranks, device: ttnn.MeshDevice) -> None:
        counts = np.bincount(ranks.bev, minlength=ranks.cells)
        batch, row, offset = _pack(counts, device.core_grid.num_cores)
        batches, length = int(batch.max()) + 1, tt.TILE * max(1, math.ceil((offset + counts).max() / tt.TILE))
        place = torch.as_tensor(
            (batch * length + offset - (counts.cumsum() - counts))[ranks.bev]
        ) + torch.arange(ranks.bev.size)

        pixel = torch.zeros(batches * length, dtype=torch.int32)
        depth_mask = torch.zeros(batches * length, ROW_WIDTH, dtype=torch.bfloat16)
        cell_mask = torch.zeros(batches * length, tt.TILE, dtype=torch.bfloat16)
        pixel[place] = torch.as_tensor(ranks.feat, dtype=torch.int32)
        depth_mask[place, ranks.depth_bin] = 1
        cell_mask[place, row[ranks.bev]] = 1

        indices = {"dtype": ttnn.uint32, "layout": ttnn.ROW_MAJOR_LAYOUT}
        self._pixel = tt.upload(pixel.reshape(batches, length), device, **indices)
        self._sum_of_cell = tt.upload((batch * tt.TILE + row).astype(np.int32)[None], device, **indices)
        self._depth_mask = tt.upload(depth_mask.reshape(batches, length, -1), device)
        self._cell_mask = tt.upload(cell_mask.reshape(batches, length, -1), device)
        self._precision = tt.compute_config(device, tt.best_fidelity(device), fp32=True)
        # The gathered rows and their masked copy are alive together, and the ops need room for their buffers.
        fits_l1 = 2 * depth_mask.nbytes < tt.free_l1_bytes(device) * device.core_grid.num_cores / 2
        self._scratch = ttnn.L1_MEMORY_CONFIG if fits_l1 else ttnn.DRAM_MEMORY_CONFIG
        # Besides the masks and the output: the rows are written and read twice, and their copy once.
        own = depth_mask.nbytes + cell_mask.nbytes + ranks.cells * CHANNELS * depth_mask.itemsize
        self.dram_bytes = own + (0 if fits_l1 else 5 * depth_mask.nbytes)
        self._batched = ttnn.MatmulMultiCoreReuseProgramConfig(
            compute_with_storage_grid_size=device.compute_with_storage_grid_size(),
            in0_block_w=tt.largest_divisor(length // tt.TILE, _K_BLOCK_TILES),
            out_subblock_h=1,
            out_subblock_w=ROW_WIDTH // tt.TILE,
            per_core_M=1,
            per_core_N=ROW_WIDTH // tt.TILE,
        )

    def __call__(self, source: ttnn.Tensor) -> ttnn.Tensor:
        """A new [1, cells, 64] in DRAM, row-major, from `source` [pixels, 128]."""
        scratch = {"memory_config": self._scratch}
        exact = {"compute_kernel_config": self._precision, **scratch}
        # By 0 or 1 the matrix engine multiplies exactly, and it is much quicker than the vector engine.
        mask = functools.partial(ttnn.multiply, fast_and_approximate_mode=True, **scratch)
        rows = ttnn.embedding(self._pixel, source, layout=ttnn.TILE_LAYOUT, **scratch)
        weight = ttnn.sum(mask(rows, self._depth_mask), dim=-1, keepdim=True, **exact)
        sums = ttnn.matmul(
            mask(self._cell_mask, weight), rows, transpose_a=True, program_config=self._batched, **exact
        )
        channels = ttnn.reshape(
            ttnn.to_layout(sums[:, :, DEPTH_WIDTH:], ttnn.ROW_MAJOR_LAYOUT), (-1, CHANNELS)
        )
        return ttnn.embedding(self._sum_of_cell, channels, memory_config=ttnn.DRAM_MEMORY_CONFIG)


def _pack(counts: Indices, cores: int) -> tuple[Indices, Indices, Indices]:
    """Each cell's batch, its row there, and where its points start. Empty cells share an unused row."""
    batch, row, offset = np.zeros((3, counts.size), np.int64)
    filled = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    open_batches = [
        (0, 0, index) for index in range(max(filled.size // tt.TILE + 1, min(cores, filled.size)))
    ]
    for cell in filled.tolist():  # the fullest first, each into the batch with the fewest points
        points, rows, index = heapq.heappop(open_batches)
        batch[cell], row[cell], offset[cell] = index, rows, points
        if rows + 1 < tt.TILE:
            heapq.heappush(open_batches, (points + counts[cell], rows + 1, index))
    _, row[counts == 0], batch[counts == 0] = open_batches[0]
    return batch, row, offset

"""BevPool on geometry that no camera rig gives."""

import numpy as np
import torch
import ttnn

from ttprobe import Tolerance, Variant, hookimpl, tt
from ttprobe_bevpool.geometry import Ranks, pool_reference
from ttprobe_bevpool.pool import BevPool, source_rows


def ranks_of(cell, pixel, depth_bin, pixels, cells, depths=59):
    cell, pixel, depth_bin = (np.array(values, np.int64) for values in (cell, pixel, depth_bin))
    return Ranks(cell, pixel, depth_bin * pixels + pixel, pixels, cells, depths, pixels)


def scattered(points, pixels, cells):
    return ranks_of(
        np.sort(np.random.randint(0, cells, points)),
        *np.random.randint(0, [[pixels], [59]], (2, points)),
        pixels,
        cells,
    )


def runs_along_a_ray(lengths):
    """Successive pixels that meet one cell at one depth."""
    cell = np.repeat(np.arange(len(lengths)), lengths)
    return cell, np.arange(cell.size), 7 * cell


GEOMETRY = {
    "bevdet": lambda: Ranks(*map(np.array, ([0, 0, 1, 1], [0, 0, 1, 2], [0, 4, 1, 6])), 4, 4, 2, 4),
    "no_points": lambda: ranks_of([], [], [], 3, 5),
    "crowded": lambda: ranks_of([2] * 261, np.arange(261) % 170, np.arange(261) % 59, 170, 3),
    "runs": lambda: ranks_of(*runs_along_a_ray([1, 3, 4, 5, 8, 9, 13, 21]), 64, 8),
    "out_in_l1": lambda: scattered(333, 33, 165),
    "long": lambda: ranks_of(np.arange(800), np.arange(800) % 20, np.arange(800) % 59, 20, 800),
    "little_l1": lambda: scattered(800, 40, 800),
    "second_frame": lambda: scattered(70, 9, 7),
}


@hookimpl
def parameters():
    return {"geometry": list(GEOMETRY)}


@hookimpl
def setup_tensors(device, case):
    # All of L1 is left holding NaN, and so are the unused rows of the kernel's buffers.
    shape = (64, 64 * (tt.free_l1_bytes(device) // 2048))
    tt.upload(torch.full(shape, torch.nan), device, memory=tt.block_sharded(shape, (2, 2)))
    ranks = GEOMETRY[case.geometry]()
    frames = [
        (torch.rand(ranks.pixels, ranks.depths).bfloat16(), torch.randn(ranks.pixels, 64).bfloat16())
        for _ in range(2)
    ]
    if case.geometry == "bevdet":
        depth = torch.tensor([0.3, 0.4, 0.2, 0.1, 0.7, 0.6, 0.8, 0.9]).reshape(2, 4).T
        frames = [(depth.bfloat16(), torch.ones(4, 64).bfloat16())]
    return ranks, frames[: 2 if case.geometry == "second_frame" else 1]


@hookimpl
def build_op(device, case, tensors):
    ranks, frames = tensors
    rows = {"layout": ttnn.ROW_MAJOR_LAYOUT}
    memory = ttnn.L1_MEMORY_CONFIG if case.geometry == "out_in_l1" else ttnn.DRAM_MEMORY_CONFIG
    source = tt.upload(source_rows(*frames[0]), device, **rows)
    out = tt.upload(torch.zeros(ranks.cells, 64), device, memory=memory, **rows)
    pool = BevPool(ranks, device, l1_bytes=200_000 if case.geometry == "little_l1" else None)
    assert (len(pool.tables) > 1) == (case.geometry == "little_l1")
    # A sender goes round its transaction ids, and a receiver round its buffer of cells.
    assert case.geometry != "long" or (pool.tables[0].tiles > 8 and pool.tables[0].slot_tiles > 16)
    # A batch has more tiles than the destination registers.
    assert case.geometry != "crowded" or pool.tables[0].slot_tiles > 5

    def variant(depth, features):
        def reset():
            tt.refill(source, source_rows(depth, features))
            tt.poison(out)

        floor = pool_reference(depth.double(), features.double().abs(), ranks) / 4
        tolerance = Tolerance(max_ulp=1, ulp_floor=floor)
        return Variant(lambda: pool(source, out), reset=reset, tolerance=tolerance)

    return {f"frame{index}": variant(*frame) for index, frame in enumerate(frames)}


@hookimpl
def reference(tensors):
    ranks, frames = tensors
    return {f"frame{i}": pool_reference(d.double(), f.double(), ranks) for i, (d, f) in enumerate(frames)}


@hookimpl
def metrics(output):
    return {"first channel": output[:4, 0].float(), "sum of two channels": output[:, :2].float().sum()}

"""The work tables, read back the way that the kernels read them."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttprobe_bevpool.calibration import load_calibration
from ttprobe_bevpool.geometry import Ranks, ranks_from
from ttprobe_bevpool.grouping import Misfit
from ttprobe_bevpool.tables import build_tables


def ranks_of(points, pixels, cells):
    cell, pixel, depth = np.array(sorted(points), np.int64).reshape(-1, 3).T
    return Ranks(cell, pixel, depth * pixels + pixel, pixels, cells, 59, pixels)


def take(words, count):
    return [next(words) for _ in range(count)]


def follow(tables):
    """Each (cell, pixel, depth) that the kernels would add up, and each cell that they would write."""
    points, written = Counter(), []
    for reader, writer, group_blocks in zip(
        tables.reader.tolist(), tables.writer.tolist(), tables.blocks_by_group, strict=True
    ):
        groups, blocks, empty_cells, cells_start = reader[:4]
        assert (groups, blocks, writer[0]) == (len(group_blocks), sum(group_blocks), blocks)
        pixel_words, cell_words, terms = iter(reader[4:]), iter(reader[cells_start:]), iter(writer[1:])
        for block_count in group_blocks:
            cells = take(cell_words, next(cell_words))
            assert 1 <= len(cells) <= 32
            written += cells
            for _ in range(block_count):
                pixels = take(pixel_words, next(pixel_words))
                assert 1 <= len(pixels) <= 32
                copies, merges = take(terms, 2)
                moves = [(word >> 16, [word & 0xFFFF]) for word in take(terms, copies)]
                for _ in range(merges):
                    count, target = take(terms, 2)
                    moves.append((target, take(terms, count)))
                assert len({target for target, _ in moves}) == len(moves)
                for target, sources in moves:
                    face, within = divmod(target // 2, 256)
                    row, slot = face // 2 * 16 + within // 16, face % 2 * 16 + within % 16
                    assert {source // 256 for source in sources} == {slot}
                    points.update((cells[row], pixels[slot], source % 256 // 2) for source in sources)
        written += take(cell_words, empty_cells)
    return points, written


@st.composite
def geometries(draw):
    pixels, cells = draw(st.sampled_from([1, 5, 100])), draw(st.sampled_from([1, 3, 80]))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.sampled_from([0, 1, 31, 32, 33, 400]))
    return random.integers(0, [cells, pixels, 59], (count, 3)).tolist(), pixels, cells


@settings(max_examples=80, derandomize=True, deadline=None)
@given(geometries(), st.integers(1, 9), st.booleans())
def test_tables_hold_each_point_once_and_write_each_cell_once(geometry, cores, exact):
    points, pixels, cells = geometry
    tables = build_tables(ranks_of(points, pixels, cells), cores, exact=exact, block_cap=13)
    found, written = follow(tables)
    assert found == Counter(map(tuple, points))
    assert sorted(written) == list(range(cells))
    assert tables.statistics["terms"] == len(
        points if exact else {(cell, pixel) for cell, pixel, _ in points}
    )


def test_no_group_passes_the_block_cap():
    points = [(cell, 40 * cell + pixel, 0) for cell in range(9) for pixel in range(40)]
    tables = build_tables(ranks_of(points, 360, 9), 1, block_cap=3)
    assert max(tables.blocks_by_group[0]) == 3
    with pytest.raises(Misfit, match="cell 0 alone needs 2 blocks, and block_cap is 1"):
        build_tables(ranks_of(points, 360, 9), 1, block_cap=1)


@pytest.mark.slow
@pytest.mark.parametrize("cores", [56, 64, 110, 120, 130])
def test_the_model_shape_is_whole_and_balanced_on_every_board(cores):
    ranks = ranks_from(load_calibration(None))
    tables = build_tables(ranks, cores)
    found, written = follow(tables)
    assert found == Counter(
        zip(ranks.bev.tolist(), ranks.feat.tolist(), ranks.depth_bin.tolist(), strict=True)
    )
    assert sorted(written) == list(range(16_384))
    assert tables.statistics["busiest/mean"] <= 1.10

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


def prefetches_of(words):
    """For each: the core that it is for, and its pixels."""
    return [(next(words), take(words, next(words))) for _ in range(next(words))]


def prefetches_by_core(tables):
    return [prefetches_of(iter(writer[2:])) for writer in tables.writer.tolist()]


def pixels_by_block(reader, blocks, prefetches, core):
    words, found, fetched = iter(reader[1:]), [], []
    for _ in range(blocks):
        if count := next(words):
            found.append(take(words, count))
            continue
        runner, number, count = take(words, 3)
        owner, pixels = prefetches[runner][number]
        assert (owner, len(pixels)) == (core, count)
        found.append(pixels)
        fetched.append(runner)
    # Or it would wait for ever, or fetch a block that has not landed.
    assert sorted(fetched) == [
        runner for runner, own in enumerate(prefetches) for owner, _ in own if owner == core
    ]
    assert reader[0] == sum(runner != core for runner in fetched)
    return found


def moves_of_a_block(terms):
    """Each byte offset in the weight tile, and those in the gathered rows that are summed there."""
    *copies, merges = take(terms, 4)
    moves = {}
    for length, count in zip((8, 4, 1), copies, strict=True):
        for word in take(terms, count):
            for step in range(length):
                source = [(word & 0xFFFF) + 256 * step]
                assert moves.setdefault((word >> 16) + 2 * step, source) == source
    for _ in range(merges):
        count, target = take(terms, 2)
        assert target not in moves
        moves[target] = take(terms, count)
    return moves


def follow(tables):
    """Each (cell, pixel, depth) that the kernels would add up, and each cell that they would write."""
    points, written, prefetches = Counter(), [], prefetches_by_core(tables)
    for core, group_blocks in enumerate(tables.blocks_by_group):
        reader, writer = (
            table[core, : used // 4].tolist()
            for table, used in zip((tables.reader, tables.writer), tables.used_bytes[core], strict=True)
        )
        assert writer[1] == len(group_blocks)
        gathered = iter(pixels_by_block(reader, sum(group_blocks), prefetches, core))
        cell_words, terms = iter(writer[2 : writer[0]]), iter(writer[writer[0] :])
        assert len(prefetches_of(cell_words)) <= tables.most_prefetches
        written += take(cell_words, next(cell_words))
        for block_count in group_blocks:
            cells = take(cell_words, next(cell_words))
            assert 1 <= len(cells) <= 32
            written += cells
            for pixels in take(gathered, block_count):
                assert 1 <= len(pixels) <= 32
                for target, sources in moves_of_a_block(terms).items():
                    face, within = divmod(target // 2, 256)
                    row, slot = face // 2 * 16 + within // 16, face % 2 * 16 + within % 16
                    assert {source // 256 for source in sources} == {slot}
                    points.update((cells[row], pixels[slot], source % 256 // 2) for source in sources)
        assert (list(cell_words), set(terms)) == ([], {0})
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


@pytest.mark.parametrize("run", range(1, 34))
def test_a_run_of_any_length_along_a_ray_is_copied_whole(run):
    points = [(0, pixel, 7) for pixel in range(run)] + [(1, pixel, 8) for pixel in range(run, 40)]
    assert follow(build_tables(ranks_of(points, 40, 2), 1))[0] == Counter(points)


def test_idle_cores_gather_for_one_whose_cell_is_crowded():
    points = [(0, pixel, 0) for pixel in range(300)]
    tables = build_tables(ranks_of(points, 300, 1), 4)
    assert follow(tables)[0] == Counter(points)
    (owner,) = (core for core, groups in enumerate(tables.blocks_by_group) if groups)
    assert tables.reader[owner, 0] >= 5


def test_a_writer_gathers_some_of_its_own_cores_blocks():
    points = [(cell, 64 * cell + pixel, 0) for cell in range(6) for pixel in range(64)]
    tables = build_tables(ranks_of(points, 384, 6), 1, block_cap=2)
    assert follow(tables)[0] == Counter(points)
    assert 3 <= len(prefetches_by_core(tables)[0]) <= 6


def test_cores_that_are_all_crowded_keep_their_own_cells():
    points = [(cell, cell + pixel, 0) for cell in range(4) for pixel in range(900)]
    tables = build_tables(ranks_of(points, 904, 4), 4)
    assert tables.blocks_by_group == [[29]] * 4
    assert tables.reader[:, 0].tolist() == [0] * 4
    assert tables.most_prefetches <= 6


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

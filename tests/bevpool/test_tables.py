"""The tables, followed the way that the kernels follow them, with points in the place of values."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttprobe_bevpool.calibration import load_calibration
from ttprobe_bevpool.geometry import Ranks, ranks_from
from ttprobe_bevpool.placement import Chip, place_receivers
from ttprobe_bevpool.runs import find_runs
from ttprobe_bevpool.tables import Schedule, build_tables

SLOT_BYTES, GATHER = 256, 0xFFFFFFFF
P150 = Chip([*range(1, 8), *range(10, 14)], range(2, 12), [0, 88, 22, 55, 6, 94, 28, 61])


def chip_of(columns, rows, banks):
    return Chip(range(columns), range(rows), [bank % (columns * rows) for bank in range(banks)])


def ranks_of(points, pixels, cells):
    cell, pixel, depth = np.array(sorted(points), np.int64).reshape(-1, 3).T
    return Ranks(cell, pixel, depth * pixels + pixel, pixels, cells, 59, pixels)


def tables_of(ranks, chip, cells=None, **schedule):
    return build_tables(find_runs(ranks), cells or range(ranks.cells), chip, Schedule(**schedule), SLOT_BYTES)


def take(words, count):
    return [next(words) for _ in range(count)]


def listed(words):
    return take(words, next(words))


def bits(word):
    return [bit for bit in range(32) if word >> bit & 1]


def parts_of(row):
    return row[0], *(iter(row[start:]) for start in row[1:4])


def movement(words):
    """Each block's pixels; and for each tile its first row, its places and its signals."""
    pixels, (tiles, signals_at, writes, signals) = [take(words, 16)], take(words, 4)
    steps, sends = iter(take(words, signals_at - 4)), []
    for first_row in steps:
        if first_row == GATHER:
            pixels.append(take(steps, 16))
        else:
            sends.append((first_row, listed(steps), listed(words)))
    assert (len(sends), *(sum(len(send[part]) for send in sends) for part in (1, 2))) == (
        tiles,
        writes,
        signals,
    )
    return pixels, sends


def products(compute, patterns, pixels_by_block, tables):
    """Each row of CB_PARTIALS, as its pixels and depths."""
    selectors, masks = iter(patterns), iter(patterns[32 * next(compute) :])
    rows, tile = [], [[] for _ in range(32)]
    for pixels in pixels_by_block:
        for _ in range(next(compute)):
            layers = listed(compute)
            assert len(layers) <= tables.block_layers and layers[-1] & 4
            for flags in layers:
                chosen = [(half, take(selectors, 32)) for half in bits(flags & 3)]
                for row, mask in enumerate(take(masks, 32)):
                    depths = [32 * half + bit for half, selector in chosen for bit in bits(selector[row])]
                    assert len(depths) <= 1  # or the weights would be rounded
                    tile[row] += [(pixels[column], depth) for column in bits(mask) for depth in depths]
                if flags & 4:
                    rows, tile = rows + tile, [[] for _ in range(32)]
    assert len(rows) <= 32 * tables.tiles and len(pixels_by_block) <= tables.blocks
    return rows


def send_all(tables, chip):
    """By receiver and slot: its points, and the waves that its sender signals afterwards. And all signals."""
    cores = {chip.on_noc(core): core for core in range(chip.cores)}
    slots, signals = {}, Counter()
    for row, patterns in zip(tables.words.tolist(), tables.patterns.tolist(), strict=True):
        blocks, compute, *sides = parts_of(row)
        if not blocks:
            continue
        (first, first_sends), (second, second_sends) = map(movement, sides)
        assert len(first) == blocks
        rows = products(compute, patterns, [a + b for a, b in zip(first, second, strict=True)], tables)
        for sends in first_sends, second_sends:
            later = set()
            for tile, (first_row, places, waves) in reversed(list(enumerate(sends))):
                signalled = [(cores[place & 0xFFF], place >> 16) for place in waves]
                signals.update(signalled)
                later = later | set(signalled)
                for number, place in enumerate(places, first_row):
                    slot = cores[place & 0xFFF], (place >> 12) // SLOT_BYTES
                    assert number // 32 == tile and slot not in slots
                    slots[slot] = rows[number], later
    return slots, signals


def receive(core, row, slots, signals, tables):
    """Each strip's word and its cells' points."""
    _, compute, reader, writer = parts_of(row)
    held, waves = {slot: [] for slot in listed(reader)}, []
    for wave, word in enumerate(listed(reader)):
        assert wave < tables.waves and word >> 16 == signals.pop((core, wave))
        waves += [wave] * 16 * (word & 0xFFFF)
    assert len(waves) <= 16 * tables.slot_tiles
    for slot, wave in enumerate(waves):
        if (core, slot) in slots:
            points, later = slots.pop((core, slot))
            assert slot not in held and (core, wave) in later
            held[slot] = points
    for strip in listed(writer):
        assert strip & 31 <= 4
        yield strip, [[]] * (strip & 31)
    sizes, first = listed(compute), 0
    assert next(writer) == len(sizes)
    for tiles, cell_tiles in (divmod(size, 256) for size in sizes):
        loaded, registers = [held.get(first + slot) for slot in range(16 * tiles)], []
        for end in range(64, max(16 * tiles, 64) + 1, 16):
            registers = registers[:48] + loaded[end - 16 if registers else 0 : end]
            start = next(compute) // 4
            for other, cell in enumerate(listed(compute), start):
                registers[cell // 4] = registers[cell // 4] + registers[other]
        packed, first = iter(registers[: 16 * cell_tiles]), first + 16 * tiles
        yield from ((strip, take(packed, strip & 31)) for strip in listed(writer))
    assert first == len(waves)


def follow(tables, chip):
    """Each (cell, pixel, depth) that the kernels would add up, and each cell that they would write."""
    points, written = Counter(), []
    slots, signals = send_all(tables, chip)
    for core, row in enumerate(tables.words.tolist()):
        for strip, sums in () if row[0] else receive(core, row, slots, signals, tables):
            for index, own in enumerate(sums):
                written.append(cell := (strip >> 5) + index * len(chip.ports))
                points.update((cell, *point) for point in own)
    assert (slots, signals) == ({}, {})
    return points, sorted(written)


def points_of(ranks):
    return Counter(zip(ranks.bev.tolist(), ranks.feat.tolist(), ranks.depth_bin.tolist(), strict=True))


@st.composite
def geometries(draw):
    pixels, cells = draw(st.sampled_from([1, 5, 100])), draw(st.sampled_from([1, 3, 80, 700]))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.sampled_from([0, 1, 31, 32, 33, 400]))
    return ranks_of(random.integers(0, [cells, pixels, 59], (count, 3)).tolist(), pixels, cells)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    geometries(),
    st.builds(chip_of, st.integers(2, 6), st.integers(1, 5), st.sampled_from([1, 7, 12])),
    st.fixed_dictionaries(
        {"receivers": st.floats(0.01, 0.99), "early_tiles": st.integers(0, 3), "gap": st.integers(0, 20)}
    ),
)
def test_tables_hold_each_point_once_and_write_each_cell_once(ranks, chip, schedule):
    assert follow(tables_of(ranks, chip, **schedule), chip) == (points_of(ranks), list(range(ranks.cells)))


def test_a_program_takes_only_its_own_cells():
    points, chip = [(cell, cell % 40, cell % 59) for cell in range(0, 500, 3)], chip_of(2, 2, 8)
    found, written = follow(tables_of(ranks_of(points, 40, 500), chip, range(128, 384)), chip)
    assert found == Counter(point for point in points if 128 <= point[0] < 384)
    assert written == list(range(128, 384))


def test_a_column_at_one_depth_is_one_partial_sum_and_two_depths_are_paired():
    column = [(cell, pixel, cell) for cell in range(32) for pixel in range(16)]
    tilted = [(cell, pixel, cell + pixel // 8) for cell, pixel, _ in column]
    for points, layers in (column, 1), (tilted, 2):
        tables = tables_of(ranks_of(points, 16, 32), chip_of(2, 1, 8))
        assert (tables.statistics["partials"], tables.tiles, tables.block_layers) == (32, 1, layers)


def test_a_camera_on_its_side_gets_blocks_of_rows():
    camera = load_calibration(None)[0]
    rolled = dataclasses.replace(camera, rotation=camera.rotation @ [[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    upright, on_its_side = (find_runs(ranks_from([each])).pixels[0] for each in (camera, rolled))
    assert (len(set(upright % 44)), len(set(on_its_side // 44))) == (2, 1)


def test_a_p150s_receivers_keep_to_their_banks_side_and_out_of_the_busy_rows():
    by_bank = place_receivers(P150, Schedule.receivers)
    cores = [core for own in by_bank for core in own]
    assert len(set(cores)) == 40 and set(map(len, by_bank)) == {5}
    assert all((core % 11 >= 6) == (bank >= 4) for bank, own in enumerate(by_bank) for core in own)
    assert max(Counter(core % 11 for core in cores).values()) <= 5
    assert sum(core // 11 in (2, 5, 8) for core in cores) <= 8


@pytest.mark.slow
@pytest.mark.parametrize(("chip", "pitch"), [(P150, 0), (chip_of(8, 7, 12), 0.3)])
def test_the_model_shape_is_whole(chip, pitch):
    tilt = [[1, 0, 0], [0, np.cos(pitch), np.sin(pitch)], [0, -np.sin(pitch), np.cos(pitch)]]
    ranks = ranks_from(
        [dataclasses.replace(camera, rotation=camera.rotation @ tilt) for camera in load_calibration(None)]
    )
    assert follow(tables_of(ranks, chip), chip) == (points_of(ranks), list(range(16_384)))

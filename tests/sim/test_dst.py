"""Dst as a RISC-V sees it, and the order of its rows."""

import numpy as np
import pytest

from sim.units import DST, Stopped, Units

FP32, INT32, FP16, BF16, INT16, INT8 = range(6)


def window(kind, thread=1, **modes):
    fields = {f"RISC_DEST_ACCESS_CTRL_SEC{thread}_{name}": value for name, value in modes.items()}
    return Units(thread).configure(**fields, **{f"RISC_DEST_ACCESS_CTRL_SEC{thread}_fmt": kind})


@pytest.mark.parametrize(
    ("kind", "modes", "size", "value", "held"),
    [
        (FP32, {}, 4, 0xBFC01234, (0xC07F, 0x1234)),
        (FP32, {"no_swizzle": 1}, 4, 0xBFC01234, (0xBFC0, 0x1234)),
        (INT32, {}, 4, 2**32 - 5, (0x8000, 5)),
        (FP16, {}, 2, 0x3E00, (0x400F, 0)),
        (BF16, {}, 2, 0x3FC0, (0x407F, 0)),
        (INT16, {}, 2, 2**16 - 5, (0x8005, 0)),
        (INT16, {"unsigned_int": 1}, 2, 0xFFFB, (0xFFFB, 0)),
        (INT8, {}, 1, 2**8 - 5, (0x8000 | 0x85 << 5 | 16, 0)),
        (INT8, {"unsigned_int": 1}, 1, 251, (251 << 5 | 16, 0)),
    ],
)
def test_a_value_is_converted_both_ways(kind, modes, size, value, held):
    units, address = window(kind, **modes), DST + (2 * 16 + 3) * size
    units.store(address, value, size)
    assert tuple(units.dst[[2, 10], 3]) == held
    assert units.load(address, size) == value
    units.dst_is_valid[:] = False
    assert units.load(address, size) == 0


def test_the_lowest_integer_becomes_the_next():
    units = window(INT32)
    units.store(DST, 1 << 31)
    assert units.load(DST) == 1 << 31 | 1


def test_only_the_packing_thread_reaches_several_values():
    units = window(INT16, thread=2)
    units.store(DST, 0x00020001)
    assert units.dst[0, :2].tolist() == [1, 2]
    assert units.load(DST) == 0x00020001
    with pytest.raises(Stopped, match="undefined: a RISC-V access of 4 bytes"):
        window(INT16).load(DST)


@pytest.mark.parametrize(
    ("remaps", "swizzles", "places"),
    [
        (0, 0, [0, 4, 16, 20, 32, 36, 48, 52]),
        (1, 0, [0, 4, 64, 68, 16, 20, 80, 84]),
        (0, 1, [0, 16, 4, 20, 48, 32, 52, 36]),
    ],
)
def test_where_rows_of_32_bits_lie(remaps, swizzles, places):
    units = window(FP32).configure(DEST_ACCESS_CFG_remap_addrs=remaps, DEST_ACCESS_CFG_swizzle_32b=swizzles)
    for run in range(8):
        units.store(DST + run * 4 * 64, run + 1)
    assert units.dst[np.add(places, 8), 0].tolist() == list(range(1, 9))

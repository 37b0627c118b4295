"""Each shortcut gives what the plain way gives."""

import itertools

import numpy as np
import pytest

pytest.importorskip("framework")

from framework.bridge import protocol
from framework.pe.tensix.registers import DstRegister

from ttprobe_wolfpine.server.fixes.matrix.dst import Rows
from ttprobe_wolfpine.server.shortcuts import replies


@pytest.mark.parametrize("size", [1, 4, 6, 12, 1088, 2048])
def test_a_reply(size):
    data = np.random.default_rng(size).bytes(size)
    assert replies._reply(protocol.CMD_READ, data=data) == replies._build(protocol.CMD_READ, data=data)


@pytest.mark.slow
def test_rows_of_dst():
    from ttprobe_wolfpine.server.shortcuts import mvmul_kernel

    random = np.random.default_rng(0)
    for wide, remapped, first, count in itertools.product(
        (False, True), (False, True), (0, 40), (1, 4, 8, 16)
    ):
        plain, quick = DstRegister(), DstRegister()
        values = random.integers(0, 1 << (32 if wide else 16), (count, 16), np.uint32)
        for dst in (plain, quick):
            dst.dest_remap_addrs = dst.dest_swizzle_32b = remapped
            dst.dstRowValid[:] = False
        Rows(plain, first, count, wide).write(values)
        mvmul_kernel.write(Rows(quick, first, count, wide), values)
        assert np.array_equal(plain.dstBits, quick.dstBits)
        assert np.array_equal(plain.dstRowValid, quick.dstRowValid)
        assert np.array_equal(
            Rows(plain, first, 16, wide).read(7), mvmul_kernel.read(Rows(quick, first, 16, wide), 7)
        )

"""Every kind of host computes the same bits."""

import contextlib
import hashlib
import shutil

import numpy as np
import pytest

from sim import test_matrix as matrix
from sim import test_unpacker as unpacker
from sim import units
from sim.units import Format, Stopped, Units

KINDS = ("portable", "avx2", "avx512")
WORDS = (matrix.MVMUL, matrix.ELWMUL, matrix.ELWADD, matrix.ELWSUB, matrix.GMPOOL, matrix.MOVA2D)


@contextlib.contextmanager
def forced(kind, folder):
    """The choice is made as the library is loaded, so this loads a copy."""
    copy = shutil.copy(units.library()._name, folder / f"{kind}.so")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TTPROBE_SIM_SIMD", kind)
        patch.setattr(units.build, "library", lambda *_: copy)
        loaded = units.library.__wrapped__()
        patch.setattr(units, "library", lambda: loaded)
        yield


def kind_in_use():
    rig = Units()
    return int(rig.view("simd", "u1")[0])


def results():
    rng = np.random.default_rng(0)
    for index in range(96):
        kind = (Format.BF16, Format.TF32, Format.FP16)[index % 3]
        exponents = (0, 32) if kind == Format.FP16 else ((120, 132), (80, 183), (80, 84), (0, 256))[index % 4]
        a, b = (rng.integers(0, 2048, (64, 16)) << 8 | rng.integers(*exponents, (64, 16)) for _ in range(2))
        core = matrix.Core(a, b, (kind, kind), **matrix.EVERY_PHASE).configure(
            ALU_ACC_CTRL_Fp32_enabled=rng.random() < 0.5,
            ALU_ACC_CTRL_INT8_math_enabled=rng.random() < 0.2,
            ALU_ROUNDING_MODE_Fpu_srnd_en=rng.random() < 0.2,
        )
        words = [word for word in WORDS if word != matrix.GMPOOL or kind != Format.FP16]
        core.run(*(word | 8 * row for row, word in enumerate(words) for _ in range(5)))
        yield core.dst.tobytes()
    for kind in sorted(set(Format) - {Format.BFP8_A, Format.BFP4_A, Format.BFP2_A}):
        core = unpacker.Core()
        core.give(rng.bytes(4096), kind, face=1000)
        if kind.size == 4:
            core.aim_at_dst()
        core.run(unpacker.UNPACR)
        yield core.src().tobytes() + core.dst.tobytes()


def test_the_bits_do_not_depend_on_the_vector_instructions(tmp_path):
    found = []
    with forced("avx512", tmp_path):
        best = kind_in_use()
    for index, kind in enumerate(KINDS[: best + 1]):
        (tmp_path / kind).mkdir()
        with forced(kind, tmp_path / kind):
            assert kind_in_use() == index
            found.append([hashlib.sha256(result).hexdigest() for result in results()])
    assert len(set(found[0])) == len(found[0])
    assert all(each == found[0] for each in found)


def test_a_misspelt_choice_is_named(tmp_path):
    with forced("avx-2", tmp_path), pytest.raises(Stopped, match="TTPROBE_SIM_SIMD is not portable, avx2"):
        matrix.Core().run(matrix.MVMUL)

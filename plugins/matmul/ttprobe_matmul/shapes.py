"""The linear layers of HaMeR's ViT-H, at model size and cut down for 2x2 cores."""

from __future__ import annotations

from dataclasses import dataclass

from ttprobe import Work

_TILE = 32
_WEIGHT_BYTES = 1088 / 1024
"""Of one bfloat8_b value, with its share of an exponent."""


@dataclass(frozen=True)
class Shape:
    """A matmul that `m_cores` x `n_cores` cores share, each with one tile row of M and `nt` tiles of N."""

    m_cores: int
    n_cores: int
    nt: int
    kt: int

    @property
    def m(self) -> int:
        return _TILE * self.m_cores

    @property
    def k(self) -> int:
        return _TILE * self.kt

    @property
    def n(self) -> int:
        return _TILE * self.nt * self.n_cores

    def grid(self, transposed: bool = False) -> tuple[int, int]:
        return (self.m_cores, self.n_cores) if transposed else (self.n_cores, self.m_cores)

    def work(self, cores: int, *, weights_in_dram: bool = True) -> Work:
        dram_bytes = self.k * self.n * _WEIGHT_BYTES * weights_in_dram + 2 * self.n
        return Work(2 * self.m * self.k * self.n, dram_bytes, cores=cores, fidelity="HiFi2")


SHAPES = {
    "model": {
        "fc2": Shape(6, 10, nt=4, kt=160),
        "proj": Shape(6, 10, nt=4, kt=48),
        "qkv": Shape(6, 12, nt=12, kt=40),
        "fc1": Shape(6, 10, nt=16, kt=40),
    },
    "small": {
        "fc2": Shape(2, 2, nt=2, kt=16),
        "proj": Shape(2, 2, nt=2, kt=8),
        "qkv": Shape(2, 2, nt=6, kt=4),
        "fc1": Shape(2, 2, nt=8, kt=4),
    },
}

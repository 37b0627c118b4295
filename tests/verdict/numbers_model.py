"""Device arithmetic for the verdict's tests, written apart from the code under test."""

import json

import numpy as np

from ttprobe._contract.tolerance import parse_tolerance
from ttprobe._measure.verdict import Output, judge
from ttprobe.plugin import Precision


def bfloat16(values):
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + np.uint32(0x7FFF) + (bits >> np.uint32(16) & np.uint32(1))) & np.uint32(0xFFFF0000)).view(
        np.float32
    )


def cut(values, bits):
    """As the matrix engine takes an operand at a low fidelity."""
    mantissa, exponent = np.frexp(np.asarray(values, np.float64))
    return np.ldexp(np.trunc(mantissa * 2**bits), exponent - bits)


def block_float(values, bits, rounding=np.rint):
    values = np.asarray(values, np.float64)
    result = np.empty(values.shape, np.float32)
    for start in range(0, values.shape[-1], 16):
        block = values[..., start : start + 16]
        step = np.ldexp(1.0, np.frexp(np.abs(block).max(axis=-1, keepdims=True))[1] - bits)
        result[..., start : start + 16] = rounding(block / step).clip(1 - 2**bits, 2**bits - 1) * step
    return result


def fp8(values):
    step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], -5) - 4)
    return (np.rint(values / step) * step).astype(np.float32)


STORE = {
    "float32": lambda values: np.asarray(values, np.float32),
    "float16": lambda values: np.asarray(values, np.float16).astype(np.float32),
    "bfloat16": bfloat16,
    "bfloat8_b": lambda values: block_float(values, 7),
    "bfloat4_b": lambda values: block_float(values, 3),
    "bfloat4_b packed": lambda values: block_float(block_float(values, 7), 3, np.trunc),
    "fp8_e4m3": fp8,
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def matmul_op(fidelity="HiFi4"):
    noise, loss = {"LoFi": (0.015, 0.07), "HiFi2": (0.004, 0.008), "HiFi4": (0.001, 0.002)}[fidelity]
    name = f"ttnn.linear at {fidelity}"
    return Precision(noise=noise, gain=(-loss, 0), scale="line", operands=("bfloat16",) * 2, name=name)


def check(values, reference, dtype="bfloat16", tolerance="default", shards=None, ops=()):
    """Judge values as they stand. Every verdict must be strict JSON, with a one-line message if it fails."""
    output = Output(np.asarray(values), dtype, shards)
    verdict = judge([output], [reference], parse_tolerance(tolerance), ops)
    json.dumps([verdict.accuracy, verdict.failure], allow_nan=False)
    assert verdict.passed == (verdict.message is None)
    assert "\n" not in (verdict.message or "")
    return verdict


def check_stored(computed, reference, store="bfloat16", **options):
    """Judge values after the device has stored them in a format."""
    return check(STORE[store](computed), reference, store.split()[0], **options)

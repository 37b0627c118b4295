"""The model of the matrix engine's sums."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow  # importing ttnn and torch


def test_a_long_bfloat16_sum_drifts_upwards_as_on_the_chip():
    """On sim, a LoFi matmul of such operands in blocks of 18 tiles is 1.30 too high, or 0.86% of its size."""
    import torch

    from ttprobe_ops.precision.matrix_engine import Engine

    torch.manual_seed(0)
    a, w = (
        torch.randn(32, 23040).bfloat16().double().numpy(),
        np.round(32 * torch.randn(23040, 64).numpy()) / 32,
    )
    assert 0.0086 <= Engine("LoFi", False, (576,)).of_sums(a, w.astype(float)).offset <= 0.012
    assert Engine("LoFi", True).of_sums(a, w.astype(float)).offset < 0.002

"""Compiling ahead, and the regression gate, with real kernels."""

import shutil
from pathlib import Path

PROBES = Path(__file__).with_name("probes")
ADD = '''
    """Element-wise add."""
    import os
    import torch, ttnn
    from ttprobe import hookimpl

    @hookimpl
    def parameters():
        return {"rows": [32, 64]}

    @hookimpl
    def setup_tensors(device, case):
        x = torch.randn(case.rows, 64).bfloat16()
        return x, ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device)

    @hookimpl
    def build_op(tensors):
        return lambda: [ttnn.add(tensors[1], tensors[1]) for _ in range(int(os.environ.get("TIMES", 1)))][-1]

    @hookimpl
    def reference(tensors):
        return 2 * tensors[0].double()
    '''


def test_compare_passes_a_repeat_and_fails_twice_the_work(probe, run):
    for name, times in (("old", 1), ("same", 1), ("slow", 2)):
        assert run(probe.write("add.py", ADD), "--out", f"{name}.jsonl", env={"TIMES": times}).code == 0
    assert probe("compare", "old.jsonl", "same.jsonl").code == 0
    slower = probe("compare", "old.jsonl", "slow.jsonl")
    assert slower.code == 1
    assert "slower" in slower.stdout


def test_what_was_compiled_ahead_is_not_compiled_again(probe, run):
    shutil.copytree(PROBES, probe.folder / "probes", ignore=shutil.ignore_patterns("__pycache__"))
    cache = probe.root / "kernels"
    words = "probes/checks.py", "use=counts,in_place", "--compile-ahead", "1"
    cold = run(*words, env={"TT_METAL_CACHE": cache})
    assert "Compiling 2 cases ahead" in cold.stderr
    assert cold.statuses == ["pass", "pass", "pass", "fail", "pass"]
    assert "compiling kernels" not in cold.stderr
    assert len(list(cache.glob("*/kernels"))) == 1  # the mock and wolfpine share a build key

    assert "cases ahead" not in run(*words, env={"TT_METAL_CACHE": cache}).stderr

"""The parts of speed.py that simulate the bundled kernels. Each keeps its results in a folder, to resume."""

import math
import statistics
import subprocess
import sys
import time
from pathlib import Path

from ttprobe import Experiment, Results
from ttprobe_matmul.plan import default_kb, default_slots
from ttprobe_matmul.shapes import SHAPES as LAYERS

MODEL = ["matmul.cmm_sweep", "size=model"]
SHAPES = "shape=proj,qkv,fc1,fc2"
SMALL = "sim:2x2"
SMALL_RING = "cfgs=4x4"
UNCHECKED = ["--without", "guards,sanitizer"]
RIGS = Path(__file__).parent / "rigs"
TIMEOUT = 3600
CALLS = 4
"""Of each variant at model size: two that are checked, and two in the trace."""


def probe(out, command, *words, device="sim"):
    flags = ["--device", device, "--out", out, "--resume"]
    subprocess.run(
        [sys.executable, "-m", "ttprobe", command, *words, *flags],
        stdout=sys.stderr,
        check=True,
        timeout=TIMEOUT,
    )
    results = Results.read(out)
    assert {record["status"] for record in results.cases} == {"pass"}, results
    return results.cases


def at_defaults(*words, shapes=("proj", "qkv", "fc1", "fc2"), packed=True):
    """The layers, each with the ring that cmm_linear takes by default."""
    cases = []
    for name in shapes:
        shape = LAYERS["model"][name]
        kb = default_kb(shape.kt, is_spread=packed)
        cases += ["--case", f"{name} cfgs={kb}x{default_slots(shape.kt, shape.nt, kb)}"]
    return [*MODEL, f"packed={'yes' if packed else 'no'}", *words, *cases]


def cycles(record):
    return record["time"]["value"]


def compare(title, records):
    shares, ratios = [], []
    for case in Experiment(records):
        cmm, lib = case.variants["cmm"], case.variants.get("lib")
        in_kernels = cmm["time"]["kernel_cycles"]
        shares.append(cmm["roofline"]["share"] * cycles(cmm) / in_kernels)
        line = f"{title}, {case.params['shape']} {case.params['cfgs']}: cmm {cycles(cmm):,}, "
        line += f"of which its kernels {in_kernels:,}, at {shares[-1]:.1%} of the roofline"
        if lib:
            ratios.append(cycles(cmm) / cycles(lib))
            line += f"; lib {cycles(lib):,}; cmm / lib {ratios[-1]:.3f}"
        print(line)
    if len(shares) > 1:
        ratio = f"; cmm / lib {statistics.geometric_mean(ratios):.3f}" if ratios else ""
        print(f"{title}, geometric mean: {statistics.geometric_mean(shares):.1%} in kernels{ratio}")


def explain(title, record):
    profile = record["profile"]
    slowest = profile["slowest_core"]
    print(f"{title}: the slowest core / the mean: {slowest['cycles'] / slowest['mean']:.3f}")
    print(f"{title}: the critical path: {profile['critical_path']}")
    print(f"{title}: {profile['summary']}")


def simulator(folder):
    """The whole command, with its checks and a warm kernel cache. It runs twice, and the second counts."""
    words = *MODEL, "shape=fc2", "cfgs=8x3"
    for _ in range(2):
        (out := folder / "fc2.jsonl").unlink(missing_ok=True)
        started = time.perf_counter()
        records = probe(out, "run", *words)
        seconds = time.perf_counter() - started
    cores = math.prod(map(int, records[0]["metrics"]["cores"].split("x")))
    rate = CALLS * cores * sum(record["time"]["kernel_cycles"] for record in records) / seconds
    print(f"fc2 at model size, the whole command: {seconds:.1f} s; {rate:,.0f} core cycles a second")
    compare("cfgs=8x3", records)


def matmul(folder):
    compare("packed", probe(folder / "packed.jsonl", "run", *at_defaults()))


def unpacked(folder):
    words = at_defaults("lib=no", *UNCHECKED, packed=False)
    compare("unpacked", probe(folder / "unpacked.jsonl", "run", *words))


def gelu(folder):
    compare("gelu", probe(folder / "gelu.jsonl", "run", *at_defaults("gelu", shapes=["fc2"])))


def why(folder):
    (record,) = probe(folder / "proj.jsonl", "profile", *at_defaults("lib=no", shapes=["proj"]))
    explain("proj", record)


def bevpool(folder):
    """The sample rig, on which it was tuned, and the rigs that are set aside."""
    (record,) = probe(folder / "n150.jsonl", "run", "bevpool.kernel", "lib=no", device="sim:n150")
    print(f"bevpool on an n150: {cycles(record):,}, {1 / record['roofline']['share']:.2f} times its floor")
    for rig in (None, *sorted(RIGS.glob("*.json"))):
        name, words = (rig.stem, [f"calib={rig}"]) if rig else ("sample", [])
        kernel, lib = probe(folder / f"{name}.jsonl", "run", "bevpool.kernel", "size=model", *words)
        roofline = kernel["roofline"]
        print(
            f"bevpool, {name}: {cycles(kernel):,}, {1 / roofline['share']:.2f} times its floor of "
            f"{roofline['dram_floor']:,.0f}; {kernel['metrics']['partials']:,} partial sums; "
            f"lib {cycles(lib):,}"
        )
        out = folder / f"{name}-profile.jsonl"
        explain(f"bevpool, {name}", *probe(out, "profile", "bevpool.kernel", "size=model", "lib=no", *words))


def small(folder):
    for option in ("packed=no", "packed", "gelu"):
        out = folder / f"{option}.jsonl"
        compare(
            f"small, {option}",
            probe(out, "run", "matmul.cmm_sweep", SHAPES, SMALL_RING, option, device=SMALL),
        )
    kernel, lib = map(cycles, probe(folder / "bevpool.jsonl", "run", "bevpool.kernel", device=SMALL))
    print(f"small bevpool: kernel {kernel:,}; lib {lib:,}; kernel / lib {kernel / lib:.3f}")

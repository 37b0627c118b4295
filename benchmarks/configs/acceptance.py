"""What share of the generated configs does ttnn accept on the mock? Words go to `probe check sample.py`.

ttnn validates each config, allocates its tensors and checks its buffers against L1. It compiles before that
last check, even in a graph capture, so `ccache` beside this file spares it all but each kernel's first build.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ttprobe import Results

HERE = Path(__file__).resolve().parent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true", help="compile every config's own kernels")
    arguments, words = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "results.jsonl")
        shortcut = {
            "PATH": f"{HERE}{os.pathsep}{os.environ['PATH']}",
            "TT_METAL_CCACHE_KERNEL_SUPPORT": "1",
            "TT_METAL_CACHE": scratch,
        }
        command = [sys.executable, "-m", "ttprobe", "check", HERE / "sample.py", "--variants", "config"]
        environment = os.environ | ({} if arguments.compile else shortcut)
        subprocess.run(
            [*command, "--out", out, *words], env=environment, stdout=subprocess.DEVNULL, check=False
        )
        records = Results.read(out).cases
    refused = [record for record in records if record["status"] != "compiled"]
    for record in refused:
        print(record["status"], record["params"], record["message"], sep="\n  ")
    print("By family:", dict(Counter(record["params"].get("family") for record in records)))
    matmuls = len({record["params"].get("matmul") for record in records})
    print(f"{len(records) - len(refused)} of {len(records)} accepted, for {matmuls} matmuls")


if __name__ == "__main__":
    main()

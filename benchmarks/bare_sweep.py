"""matmul.cmm_sweep's calls and checks with no framework around them: what speed.py compares `probe run` with.

It takes KBxSLOTS pairs, and prints for how many seconds it held the device.
"""

import os
import sys
import time

import torch
import ttnn

from ttprobe import Case
from ttprobe_matmul import cmm_sweep

OPTIONS = {"shape": "fc2", "size": "small", "layout": "out", "defs": (), "lib": True, "packed": True}
FLAGS = dict.fromkeys(("rot", "gelu", "v1"), False)

opened = time.perf_counter()
device = ttnn.open_device(device_id=0)
for cfgs in sys.argv[1:]:
    torch.manual_seed(0)
    case = Case({**OPTIONS, **FLAGS, "cfgs": cfgs})
    tensors = cmm_sweep.setup_tensors(device, case)
    expected = cmm_sweep.reference(case, tensors).flatten()
    for variant in cmm_sweep.build_op(device, case, tensors).values():
        for _ in range(2):
            output = ttnn.to_torch(variant.call()).double().flatten()
            assert torch.corrcoef(torch.stack([output, expected]))[0, 1] > 0.9999
    del tensors, variant
print(f"held {time.perf_counter() - opened}", flush=True)
os._exit(0)  # as `probe run` does on sim: closing would wait seconds for a thread

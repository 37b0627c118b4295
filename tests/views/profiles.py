"""Invented profiles, in the format of docs/results.md."""

import json

from views.samples import ACCURACY, case

PROCESSORS = ("reader", "writer", "unpack", "math", "pack")
READER = """\
#include "dataflow_api.h"

void kernel_main() {
\tfor (uint32_t tile = 0; tile < tiles; ++tile) {
\t\tcb_reserve_back(0, 1);
\t\tnoc_async_read_tile(tile, source, get_write_ptr(0));
\t\tnoc_async_read_barrier();
\t}
}
"""


def tensor(*shape, dtype="bfloat16", placement="DRAM"):
    return {"shape": list(shape), "dtype": dtype, "placement": placement}


def op(name="add", line=10, cycles=1000, error=0.002, **fields):
    return {
        "name": f"ttnn.{name}",
        "source": f"mlp.py:{line}",
        "status": "pass",
        "inputs": [tensor(32, 512), tensor(32, 512)],
        "outputs": [tensor(32, 512)],
        "time": {"value": cycles, "unit": "cycles", "method": "simulated"},
        "accuracy": {**ACCURACY, "rel_l2": error},
        "accumulated": {**ACCURACY, "rel_l2": 2 * error},
        "l1_bytes": 12288,
        **fields,
    }


def linear(line=19, cycles=6000, **fields):
    weights = tensor(1024, 512, dtype="bfloat8_b", placement="DRAM width-sharded")
    own = {
        "inputs": [tensor(32, 1024, placement="L1"), weights, tensor(1, 512)],
        "fidelity": "HiFi2",
        "cores": 4,
        "roofline": {"share": 0.35, "bound": "compute"},
        "l1_bytes": 300 << 10,
    }
    return op("linear", line, cycles, **(own | fields))


def with_shares(*ops):
    total = sum(each["time"]["value"] for each in ops)
    return [{**each, "share": each["time"]["value"] / total} for each in ops]


def profile(reads=6000, cores=4, buffer=0, **fields):
    """A call of `reads` + 3,000 cycles, in which the others wait for the reader."""
    cycles = reads + 3000

    def processor(name, busy, what):
        return {"name": name, "busy": busy, "waiting": {what: cycles - busy - 1000, "the launch": 1000}}

    def line(source, name, own, call, what=None):
        waiting = {what: own - 10} if what else {}
        share = own / cycles
        return {
            "source": source,
            "processor": name,
            "cycles": own,
            "share": share,
            "call": call,
            "waiting": waiting,
        }

    data = f"data in buffer {buffer}"
    return {
        "bound": "reader",
        "summary": f"The reader limits this: {reads / cycles:.0%} of its time is at reader.cpp:7.",
        "advice": "Issue several reads before each barrier.",
        "cycles": cycles,
        "cores": cores,
        "programs": 1,
        "processors": [
            processor("reader", 2000, "NoC reads"),
            processor("writer", 500, "data in buffer 16"),
            processor("unpack", 400, data),
            processor("math", 300, "its Tensix thread"),
            processor("pack", 200, "its Tensix thread"),
        ],
        "lines": [
            line("reader.cpp:7", "reader", reads, "noc_async_read_barrier", "NoC reads"),
            line("reader.cpp:6", "reader", 1500, "noc_async_read_tile"),
            line("writer.cpp:4", "writer", reads, "cb_wait_front", "data in buffer 16"),
            line("compute.cpp:2", "unpack", reads, "cb_wait_front", data),
            line("compute.cpp:3", "math", 300, "add_tiles"),
        ],
        "engines": {"matrix": 0.05, "vector": 0.0},
        "noc_bytes": 3 << 20,
        "dram_bytes": 2 << 20,
        "slowest_core": {"core": [1, 0], "cycles": cycles * 1.25, "mean": cycles},
        **fields,
    }


def split_profile(reads=6000):
    """Core (0,0) reads and sends, and the other seven of 4x2 wait for it."""
    cycles = reads + 2000

    def total(job, own, critical, waiting, **about):
        figures = {"cycles": own, "share": own / cycles, "critical": critical, "waiting": waiting}
        return {"processor": "reader", "job": job, **figures, **about}

    def job(name, cores, waiting, critical, *traffic):
        reader = {"name": "reader", "busy": cycles - sum(waiting.values()), "waiting": waiting}
        about = {"critical": critical, "file": "k.cpp", "traffic": [*traffic]}
        return {"name": name, "cores": cores, "processors": [reader | about]}

    sender, *receivers = ([x, y] for x in range(4) for y in range(2))
    fetching, waiting = {"NoC reads": reads}, {"semaphore 1": reads + 1500}
    return profile(
        reads,
        cores=8,
        processors=[{"name": "reader", "busy": 2000, "waiting": fetching}],
        jobs=[
            job("A", [sender], fetching, reads + 1000, "multicasts", "reads"),
            job("B", receivers, waiting, 1000, "writes"),
        ],
        lines=[
            total("A", reads, reads, fetching, source="k.cpp:7", call="noc_async_read_barrier"),
            total("B", reads + 1500, 500, waiting, source="k.cpp:9", call="noc_semaphore_wait"),
        ],
        zones=[total("A", reads + 1000, reads + 500, fetching, name="send", source="k.cpp:5")],
        calls=[total("A", reads, reads, fetching, name="noc_async_read_barrier")],
    )


def timeline(cores=4, tiles=3):
    """Each processor waits for 1,000 cycles of launch, and then for 3/4 of each tile's 400."""
    waits = ("NoC reads", "data in buffer 16", "data in buffer 0", "its Tensix thread", "room in buffer 16")
    events = []
    for pid in range(cores):
        name = f"core ({pid % 10},{pid // 10})"
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}})
        for tid, processor in enumerate(PROCESSORS):
            place = {"pid": pid, "tid": tid}
            events.append({"ph": "M", "name": "thread_name", **place, "args": {"name": processor}})
            stretches = [(0, 1000, "the launch")]
            for start in range(1000, 1000 + 400 * tiles, 400):
                stretches += [(start, 100, None), (start + 100, 300, waits[tid])]
            events += [
                {
                    "ph": "X",
                    "name": f"{processor}.cpp:7",
                    "cat": "waiting" if what else "busy",
                    **place,
                    "ts": start,
                    "dur": cycles,
                    "args": {"waiting": what, "call": None},
                }
                for start, cycles, what in stretches
            ]
    return {"traceEvents": events, "otherData": {"unit": "simulated cycles", "cycles": 1000 + 400 * tiles}}


def sources(reader=READER):
    return {
        "reader.cpp": {"path": "kernels/reader.cpp", "text": reader},
        "compute.cpp": {
            "path": "kernels/compute.cpp",
            "text": "void MAIN {\ncb_wait_front(0, 1);\nadd_tiles();\n}\n",
        },
    }


def attach(folder, prefix="a", **contents):
    """Write `timeline=` and `sources=` as attachments, and give the record's field."""
    for name, content in contents.items():
        (folder / f"{prefix}-{name}.json").write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
    return [{"name": f"{name}.json", "path": f"{prefix}-{name}.json"} for name in contents]


def rivals(params=None, **fields):
    """`cmm` beats `lib` by 5,000 cycles: 4,000 of waiting for reads, and 1,000 of a second launch."""
    both = {"variants": ["cmm", "lib"], **fields}
    slow = profile(11000, buffer=3, programs=2, dram_bytes=6 << 20)
    slow["processors"][0]["waiting"] = {"NoC reads": 10000, "the launch": 2000}
    return [
        case(
            params, 9000, variant="cmm", ops=with_shares(op("generic_op", 5, 9000)), profile=profile(), **both
        ),
        case(
            params,
            14000,
            variant="lib",
            baseline=True,
            ops=with_shares(linear(cycles=12000), op("gelu", 20, 2000)),
            profile=slow,
            **both,
        ),
    ]

"""Reading the matmuls of a Tracy profile."""

import csv
import io
import json
import tracemalloc
from dataclasses import replace

import pytest

from ttprobe import Case, Skip, Target, UsageError
from ttprobe_matmul import gains
from ttprobe_matmul.space import parameters, profile, tracy
from ttprobe_matmul.space.nouns import Config, Matmul

P150 = Target("blackhole", (11, 10), 8, False, 1_461_120)
COMPUTE = "ComputeKernelConfig(math_fidelity=LoFi;math_approx_mode=1;fp32_dest_acc_en=1;packer_l1_acc=0)"
CONFIG_2D = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(x=8;y=8);in0_block_w=2;"
    "out_subblock_h=1;out_subblock_w=2;out_block_h=1;out_block_w=2;per_core_M=1;per_core_N=2;transpose_mcast=0;"
    "fused_activation=UnaryWithParam(op_type=UnaryOpType::GELU;param={1});fuse_batch=0)"
)
CONFIG_1D = (
    "MatmulMultiCoreReuseMultiCast1DProgramConfig(compute_with_storage_grid_size=2-4;in0_block_w=4;"
    "out_subblock_h=1;out_subblock_w=1;per_core_M=2;per_core_N=1;fuse_batch=true;mcast_in0=true;gather_in0=0)"
)


def row(op="Matmul", ns=1000, m=50, device=0, cells=(), **attributes):
    attributes = {"compute_kernel_config": COMPUTE, "program_config": "std::nullopt", **attributes}
    found = {
        "OP CODE": op,
        "OP TYPE": "tt_dnn_device",
        "DEVICE ID": device,
        "ATTRIBUTES": str(attributes).replace(",", ";"),
    }
    found["DEVICE KERNEL DURATION [ns]"] = ns
    for tensor, shape in (("INPUT_0", (m, 128)), ("INPUT_1", (128, 128)), ("OUTPUT_0", (m, 128))):
        for axis, size in zip("WZYX", (1, 1, *shape), strict=True):
            found[f"{tensor}_{axis}_PAD[LOGICAL]"] = (
                f"{-(-size // 32) * 32 if axis in 'YX' else size}[{size}]"
            )
        found |= {f"{tensor}_LAYOUT": "TILE", f"{tensor}_DATATYPE": "BFLOAT16"}
        found[f"{tensor}_MEMORY"] = f"DEV_{device}_DRAM_INTERLEAVED"
    return found | dict(cells)


def text_of(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "ops.csv").write_bytes(text.encode(encoding))
        return path

    return save


ROWS = [
    row("Softmax", 90_000),
    row(ns=3000, m=32),
    row(ns=3000, m=32, device=1),
    row("MatmulDeviceOperation", 2000, program_config=CONFIG_2D),
    row("AllGatherMatmulAsync", 1500),
    row("MatmulDeviceOperation", 2000, program_config=CONFIG_2D),
    row(cells={"INPUT_1_DATATYPE": "UINT8"}),
]


def summary(path):
    return [(str(entry.call), entry.calls, entry.nanoseconds) for entry in profile.read(path)]


def test_matmuls_are_ranked_by_their_time_on_one_chip(save):
    first, second, fused, integer = profile.read(save(text_of(ROWS)))
    assert (first.where, first.calls, first.nanoseconds) == ("row 5 and 1 more", 2, 4000)
    assert (second.rows, second.calls, second.nanoseconds, second.call.config) == ([3, 4], 1, 3000, None)
    assert first.call.matmul == Matmul(
        50, 128, 128, activation="gelu_approx", fidelity="LoFi", fp32=True, l1_acc=False, approx=True
    )
    assert first.call.config == Config("2d", (2, 2), (1, 2), True, 2, (1, 2), (1, 2))
    assert "AllGatherMatmulAsync is not a plain matmul" in str(fused.call)
    assert "INPUT_1_DATATYPE is 'UINT8'" in str(integer.call)


def test_a_spreadsheets_file_reads_as_the_clean_one(save):
    clean = summary(save(text_of(ROWS)))
    for delimiter, mark, encoding in (
        (";", ".", "cp1252"),
        (",", ",", "utf-8-sig"),
        ("\t", "\xa0", "cp1252"),
    ):
        name = "DEVICE KERNEL DURATION [ns]"
        rows = [each | {name: f"{each[name]:,}".replace(",", mark)} for each in ROWS]
        text = f"sep={delimiter}\r\nMod\xe8le\r\n\r\n{text_of(rows, delimiter=delimiter)}{delimiter * 9}\r\n"
        assert summary(save(text, encoding)) == clean


def cases_of(path, **typed):
    defaults = {name: spec.default for name, spec in parameters.declared().items()}
    given = defaults | {"profile": str(path), "top": 1, **typed}
    return [Case(given | each) for each in parameters.rows(Case(given), P150)]


def test_a_simulated_board_is_searched_on_all_its_cores_as_its_baseline_is():
    given = Case({name: spec.default for name, spec in parameters.declared().items()})
    assert parameters.chip_of(given, replace(P150, simulated=True)) == parameters.chip_of(given, P150)


def test_rank_1_is_the_costliest_row_even_if_it_cannot_be_used(save):
    odd = [row("AllGatherMatmulAsync", ns, m) for ns, m in ((9000, 32), (600, 64), (600, 96))]
    path = save(text_of([row(), *odd]))
    (first,), (second,) = cases_of(path, rank=1), cases_of(path, rank=2)
    with pytest.raises(Skip, match="row 3 of the profile cannot be used: AllGatherMatmulAsync"):
        parameters.skip_unusable(first, P150)
    assert second.m == 50


@pytest.mark.parametrize(("space", "encoding"), [("\xa0", "utf-8"), ("\xa0", "cp1252"), ("\u202f", "utf-8")])
def test_a_no_break_space_is_a_space(save, space, encoding):
    clean = summary(save(text_of(ROWS)))
    assert summary(save(text_of(ROWS).replace(" ", space), encoding)) == clean


@pytest.mark.parametrize(
    ("script", "measured"),
    [
        ("32 32 64", {32: 2, 64: 1}),
        ("32 32 32 start 32 64 64 stop 96", {64: 2, 32: 1}),
        ("start 32 stop start 64 layer_1 64 layer_1_end 32 stop later 96", {64: 2, 32: 1}),
        ("compile 32 96 Matmul_pass 64 32 32", {32: 2, 64: 1}),
        ("32 MLA_START 64 MLA_END 96", {64: 1}),
        ("32 32 64 finished", {32: 2, 64: 1}),
    ],
)
def test_only_the_part_that_signposts_mark_is_counted(save, script, measured):
    blank = dict.fromkeys(row(), "") | {"OP TYPE": "signpost"}
    rows = [row(m=int(word)) if word.isdigit() else blank | {"OP CODE": word} for word in script.split()]
    path = save(text_of(rows))
    counted = [(entry.call.matmul.m, entry.calls) for entry in profile.read(path) if entry.is_measured]
    assert counted == list(measured.items())
    assert [case.m for case in cases_of(path)] == list(measured)
    assert [case.m for case in cases_of(path, m=32)] == [32]


def test_memory_does_not_grow_with_the_file_and_the_limit_is_stated(save):
    header, _, body = text_of([row("Softmax", padding="x" * 5000), row()]).partition("\n")
    path = save(f"{header}\n{body * 400}")
    tracemalloc.start()
    (entry,) = profile.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (entry.calls, peak < path.stat().st_size / 10) == (400, True)
    with path.open("r+b") as file:
        file.truncate(tracy.MOST_BYTES + 1)
    with pytest.raises(UsageError, match="over the limit of 2 GiB"):
        profile.read(path)


def test_older_columns_and_configs_are_read(save):
    old = {
        name.removesuffix("_PAD[LOGICAL]"): cell.partition("[")[0] if "PAD" in name else cell
        for name, cell in row(program_config=CONFIG_1D).items()
    }
    (entry,) = profile.read(save(text_of([old])))
    assert entry.call.matmul.m == 64
    assert entry.call.config == Config("1d_in0", (2, 2), (2, 1), True, 4, (2, 1), (1, 1))


def test_a_call_that_cannot_be_made_again_is_still_tuned(save):
    rows = [
        row(ns=3, program_config=CONFIG_1D.replace("gather_in0=0", "gather_in0=1")),
        row(ns=2, cells={"INPUT_0_MEMORY": "DEV_0_L1_HEIGHT_SHARDED"}),
        row(ns=1, program_config=CONFIG_2D.replace("per_core_M=1", "per_core_M=__import__")),
    ]
    lacking = [entry.call.lacking for entry in profile.read(save(text_of(rows)))]
    assert "gather_in0" in lacking[0] and "shards" in lacking[1] and "per_core_M" in lacking[2]


@pytest.mark.parametrize(
    ("setting", "is_lacking"),
    [
        ("allowed_worker_cores=std::nullopt;hop_cores={};num_workers_per_dram_bank=1;stream_in1=0", False),
        ("allowed_worker_cores={[0-0 - 1-3]}", False),
        ("allowed_worker_cores={[(x=1;y=0) - (x=2;y=3)]}", True),
        ("num_workers_per_dram_bank=2", True),
        ("hop_cores={[3-6 - 3-6]}", True),
        ("stream_in1=1", True),
    ],
)
def test_a_config_is_not_run_without_one_of_its_settings(save, setting, is_lacking):
    (entry,) = profile.read(save(text_of([row(program_config=CONFIG_1D.replace(")", f";{setting})"))])))
    assert entry.call.lacking == (f"this probe cannot set {setting.split('=')[0]}" if is_lacking else None)


def test_the_models_call_is_not_improved_on_in_silence(save):
    relu = "UnaryWithParam(op_type=UnaryOpType::RELU;param={})"
    sharded = {f"{tensor}_MEMORY": "DEV_0_L1_WIDTH_SHARDED" for tensor in ("INPUT_0", "OUTPUT_0")}
    sharded["INPUT_1_MEMORY"] = "DEV_0_DRAM_WIDTH_SHARDED"
    bias = {name.replace("INPUT_0", "INPUT_2"): cell for name, cell in row(m=1).items() if "INPUT_0" in name}
    config = "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=2;per_core_M=1;per_core_N=2)"
    rows = [
        row(ns=4, m=32, cells=sharded | bias, program_config=config),
        row(ns=3, m=32, cells=sharded, program_config=config),
        row(ns=2, program_config=CONFIG_1D, user_fused_activation=relu),
        row(ns=1, compute_kernel_config=COMPUTE.replace(")", ";dst_full_sync_en=1)")),
    ]
    faulty, plain, separate, synced = (entry.call for entry in profile.read(save(text_of(rows))))
    assert "interleaved bias" in faulty.lacking and "dst_full_sync_en" in synced.lacking
    assert plain.config == Config("dram_sharded", (2, 1), (1, 2), True, 2, (1, 2), (1, 1))
    assert "RELU" in separate.call().then and "RELU" not in separate.call().options["program_config"]


def test_the_report_gives_the_best_config_against_both_and_the_profiles_own_time(save):
    defaults = {name: spec.default for name, spec in parameters.declared().items()}
    given = defaults | {"profile": str(save(text_of(ROWS))), "top": 2, "rank": 1, "dispatch": "worker"}
    records = [
        {
            "case_id": str(index),
            "variant": variant,
            "status": "pass",
            "params": given | params,
            "device": {"kind": "sim", "simulated": True},
            "time": {"value": cycles, "unit": "cycles", "method": "simulated"},
        }
        for index, params in enumerate(parameters.rows(Case(given), P150))
        for variant, cycles in (("config", 600 - 100 * index), ("default", 1000), ("model", 2000))
    ]
    report = gains.report(json.loads(json.dumps(records)))
    assert [figure["value"] for figure in report["figures"]] == [0.5, 0.25]
    assert report["findings"][0].startswith("Rank 1, 50x128x128: the best is ")
    assert report["tables"][0]["rows"] == [
        {"rank": 1, "MxKxN": "50x128x128", "first row": 5, "calls": 2, "us": 4}
    ]


def test_a_profiles_cases_take_typed_settings_and_list_what_is_unusable(save):
    defaults = {name: spec.default for name, spec in parameters.declared().items()}
    given = defaults | {"profile": str(save(text_of(ROWS))), "top": 2, "fidelity": "HiFi4"}
    cases = [Case(given | each) for each in parameters.rows(Case(given), P150)]
    assert [(case.rank, case.m, case.fidelity, case.fp32) for case in cases[:4:2]] == [
        (1, 50, "HiFi4", True),
        (2, 32, "HiFi4", True),
    ]
    assert "MathFidelity.LoFi" in parameters.model_of(cases[0]).call().script()
    assert len(cases) == 6
    with pytest.raises(Skip, match="row 6 of the profile cannot be used: AllGatherMatmulAsync"):
        parameters.skip_unusable(cases[4], P150)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("", "utf-8", "no column OP CODE"),
        ("OP CODE,ID\nMatmul,1\n", "utf-8", "no column ATTRIBUTES"),
        (text_of(ROWS[:1]), "utf-8", "has no matmul"),
        (text_of(ROWS), "utf-16", "Save it as CSV UTF-8"),
        (text_of([row(), row(ns="#VALUE!")]), "utf-8", "Row 3 .* cannot be ranked"),
        (text_of(ROWS) + "Matmul,tt_dnn_device,0,{'comp", "utf-8", "Row 9 .* may be cut short"),
        ("x" * (tracy.MOST_LINE + 1), "utf-8", "a line of over 1,048,576 characters"),
    ],
    ids=["empty", "columns", "no matmul", "utf-16", "duration", "cut", "long line"],
)
def test_a_file_that_is_no_profile_is_refused_with_the_cause(save, text, encoding, message):
    with pytest.raises(UsageError, match=message):
        profile.read(save(text, encoding))

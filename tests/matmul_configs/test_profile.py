"""Reading the matmuls of a Tracy profile."""

import csv
import io
import json

import pytest

from ttprobe import Case, Skip, Target, UsageError
from ttprobe_matmul import gains
from ttprobe_matmul.space import parameters, profile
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
    found = {"OP CODE": op, "DEVICE ID": device, "ATTRIBUTES": str(attributes).replace(",", ";")}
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
    row("AllGatherMatmulAsync", 50_000),
    row("MatmulDeviceOperation", 2000, program_config=CONFIG_2D),
    row(cells={"INPUT_1_DATATYPE": "UINT8"}),
]


def summary(path):
    return [(str(entry.call), entry.calls, entry.nanoseconds) for entry in profile.read(path)]


def test_matmuls_are_ranked_by_their_time_on_one_chip_and_the_unusable_come_last(save):
    first, second, fused, integer = profile.read(save(text_of(ROWS)))
    assert (first.rows, first.calls, first.nanoseconds) == ([5, 7], 2, 4000)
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
            "device": {"kind": "wolfpine", "simulated": True},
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
    ],
    ids=["empty", "columns", "no matmul", "utf-16"],
)
def test_a_file_that_is_no_profile_is_refused_with_the_cause(save, text, encoding, message):
    with pytest.raises(UsageError, match=message):
        profile.read(save(text, encoding))

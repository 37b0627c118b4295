"""Which op is blamed. The ops and golden functions are ttnn's, and the arithmetic is torch's on the host."""

import gc
import types

import pytest

from ttprobe import Tolerance, Variant
from ttprobe._contract.settings import Settings
from ttprobe._worker.examined import ExaminedCall
from ttprobe._worker.trial import FIRST_CALL, Trial
from ttprobe.plugin import Session
from ttprobe_ops.instruments import Ops

pytestmark = pytest.mark.slow  # importing ttnn and torch
DIFFERENT = "every op did as it was asked, so the call and the reference ask for different things"


@pytest.fixture(autouse=True)
def arithmetic(monkeypatch):
    """No device computes here, so torch does, in bfloat16. `computes` changes what an op gives."""
    global computes, torch, ttnn, x
    import torch
    import ttnn

    def computes(name, function):
        monkeypatch.setattr(getattr(ttnn, name), "function", function)

    for name in ("add", "subtract", "multiply", "neg", "log", "relu", "argmax", "sort"):
        computes(name, getattr(torch, name))
    torch.manual_seed(0)
    x = torch.randn(32, 64).bfloat16()


def examined(block, reference=None, tolerance=None):
    trial = Trial("op", 0, Variant(block), tolerance or Tolerance(), lambda name: None, None)
    trial.expected = None if reference is None else [reference.double().numpy()]
    ops, session = Ops(), Session()
    for stage in (FIRST_CALL, "second call"):
        list(ops.watch(None, ExaminedCall(trial, session, Settings())))
        trial.check(block(), stage)
    table, *remarks = ops.inspect(None, ExaminedCall(trial, session, Settings()))
    statuses = [row["status"] for row in table.content]
    return types.SimpleNamespace(rows=table.content, statuses=statuses, said="".join(r.text for r in remarks))


def test_the_wrong_op_is_blamed_and_those_after_it_are_not():
    computes("relu", torch.abs)
    found = examined(lambda: ttnn.neg(ttnn.relu(ttnn.add(x, x))), -(2 * x).relu())
    assert found.statuses == ["pass", "fail", "pass"]
    assert found.said.startswith("the one wrong op is ttnn.relu [test_judging.py:")
    assert found.rows[2]["accuracy"]["rel_l2"] == 0 < 0.9 < found.rows[2]["accumulated"]["rel_l2"]


def test_the_reference_is_blamed_only_when_nothing_else_can_be():
    def block():
        return ttnn.multiply(ttnn.relu(x), 1.1)

    assert examined(block, x.relu().double() * 1.1).said == ""
    assert examined(lambda: ttnn.neg(block()), x.relu().double() * -1.1).said == ""  # neg itself is exact
    assert examined(block, x).said == DIFFERENT
    assert examined(block, x[:5]).said == DIFFERENT
    # Rounding alone breaks these two.
    tight = examined(block, x.relu().double() * 1.1, Tolerance(rel_l2=1e-5)).said
    assert tight.startswith("no op is wrong by itself, and most accuracy is lost at ttnn.multiply")
    exact = examined(block, x.relu().double() * 1.1, Tolerance(exact=True)).said
    assert exact.startswith("every op did as it was asked, and their errors add up to 0.1")

    assert examined(block, x, Tolerance(exact=True)).said == DIFFERENT

    computes("generic_op", lambda tensors, program: tensors[0].clone())
    unknown = examined(lambda: ttnn.relu(ttnn.generic_op([x], None)), x)
    assert unknown.statuses == ["unchecked", "pass"]
    assert unknown.said.startswith("no op was found wrong, but ttnn.generic_op [")

    state = x.clone()
    drifting = examined(lambda: state.copy_(ttnn.add(state, x)), 2 * x)
    assert drifting.said.endswith("the calls do not all give the same result")


def test_the_op_that_loses_the_accuracy_is_named():
    large = torch.full_like(x, 200)
    cancels = examined(lambda: ttnn.neg(ttnn.subtract(ttnn.add(x, large), large)), -x)
    assert cancels.statuses == ["pass"] * 3
    assert "most accuracy is lost at ttnn.subtract" in cancels.said
    assert cancels.said.endswith("its own is 0%, and it magnifies that of its inputs")


def test_no_op_is_blamed_for_nan_that_it_gets_or_must_make():
    computes("log", lambda values: values.log().nan_to_num(torch.inf))
    found = examined(lambda: ttnn.neg(ttnn.log(x)), x)
    assert found.statuses == ["unchecked", "pass"]
    assert found.said.startswith("the first op to make NaN or inf of finite values is ttnn.log")

    computes("add", lambda a, b: (a + b).nan_to_num(0).roll(1))
    assert examined(lambda: ttnn.add(x.log(), x)).statuses == ["unchecked"]
    computes("add", lambda a, b, output_tensor: output_tensor.copy_(a - b))
    assert examined(lambda: ttnn.add(x, x, output_tensor=x * torch.nan)).statuses == ["fail"]
    computes("neg", lambda values: torch.where(values > 2, torch.nan, -values))
    assert examined(lambda: ttnn.neg(x)).statuses == ["fail"]


def test_any_right_answer_passes():
    ties = x.round()
    computes("argmax", lambda values, dim: values.shape[dim] - 1 - values.flip(dim).argmax(dim))
    assert examined(lambda: ttnn.argmax(ties, -1)).statuses == ["pass"]
    computes("argmax", torch.argmin)
    assert examined(lambda: ttnn.argmax(ties, -1)).statuses == ["fail"]

    def other_order(values):
        ordered, indices = values.flip(-1).sort(stable=True)
        return ordered, 63 - indices

    computes("sort", other_order)
    assert examined(lambda: ttnn.sort(ties)).statuses == ["pass"]
    computes("gt", lambda values, limit: (values > torch.tensor(limit).bfloat16()).bfloat16())
    assert examined(lambda: ttnn.gt(torch.full_like(x, 0.1), 0.1)).statuses == ["pass"]


def test_a_long_call_is_folded_in_flat_memory_and_its_wrong_op_stands_out():
    computes("neg", lambda values: values.clone() if values is x else -values)
    alive = []

    def block():
        h = -x
        for step in range(150):
            h = ttnn.neg(ttnn.neg(x if step == 100 else h))
            if step in (30, 149):
                alive.append(sum(type(each) is torch.Tensor for each in gc.get_objects()))
        return h

    found = examined(block)
    assert [(row["status"], row.get("count", 1)) for row in found.rows] == [("pass", 299), ("fail", 1)]
    assert alive[-1] <= alive[-2]  # 238 ops lie between


def test_a_new_host_tensor_is_not_taken_for_a_freed_one_with_the_same_values():
    large = torch.full_like(x, 2**20)

    def block():
        lost = ttnn.subtract(ttnn.add(x, large), large)  # all zeros, where the goldens give x
        place = id(lost)
        del lost
        zeros = [torch.zeros_like(x) for _ in range(50)]
        return ttnn.add(next((each for each in zeros if id(each) == place), zeros[0]), x)

    assert examined(block, x).rows[-1]["accumulated"]["rel_l2"] == 0


def test_a_part_of_a_call_is_sampled_quickly():
    class Timed(Session):
        def measure(self, trials, quick):
            return {trials[0].name: {"quick": quick}}

    trial = Trial("op", 0, Variant(lambda: x), Tolerance(), lambda name: None, None)
    assert ExaminedCall(trial, Timed(), Settings()).time(lambda: x) == {"quick": True}


def test_a_replayed_trace_is_work_of_unknown_precision(monkeypatch):
    from ttprobe._ttnn.in_worker.ops import watching_work
    from ttprobe._worker.precision import recording

    monkeypatch.setattr(ttnn, "execute_trace", lambda *args: "replayed")
    with watching_work(print), recording() as ops:
        assert ttnn.execute_trace(None, 1) == "replayed"
    assert ops == [None]


def test_a_large_op_is_conditioned_by_its_first_rows():
    from ttprobe import tt
    from ttprobe_ops.precision.stock import precision_of

    far = (20 + torch.randn(2, 600, 512)).bfloat16()
    assert precision_of(tt.Op("ttnn.layer_norm", ttnn.layer_norm, (far,), {}, "", 0, None)).condition > 10


def test_a_large_matmuls_fast_gelu_is_set_against_the_size_of_its_result():
    from ttprobe import tt
    from ttprobe_ops.precision.stock import precision_of

    def noise(width):
        torch.manual_seed(0)
        operands = torch.randn(64, width).bfloat16(), (torch.randn(width, width) / width**0.5 / 4).bfloat16()
        op = tt.Op("ttnn.linear", ttnn.linear, operands, {"activation": "gelu_approx"}, "", 0, None)
        return precision_of(op).noise

    assert noise(768) == pytest.approx(noise(128), rel=0.2)


@pytest.mark.parametrize("line", ["row", "column", None])
def test_one_line_whose_terms_cancel_is_not_missed_by_the_sample(line):
    from ttprobe import tt
    from ttprobe_ops.precision.stock import precision_of

    torch.manual_seed(0)
    a, w = torch.randn(300, 256), torch.randn(256, 300)
    if line:
        own, others = (a, w.T) if line == "row" else (w.T, a)
        others[:, -1] = others[:, 0]
        own[217, 0], own[217, -1] = 300, -300
    operands = a.bfloat16(), w.bfloat16()
    uneven = precision_of(tt.Op("ttnn.matmul", ttnn.matmul, operands, {}, "", 0, None)).uneven
    assert uneven > 5 if line else uneven < 2


def test_nor_is_one_such_element_of_a_single_row():
    from ttprobe import tt
    from ttprobe_ops.precision.stock import precision_of

    torch.manual_seed(0)
    a, w = torch.randn(1, 256), torch.randn(256, 900)
    a[0, 0] = a[0, -1] = 1.37
    w[0, 617], w[-1, 617] = 300, -300
    operands = a.bfloat16(), w.bfloat16()
    assert (
        precision_of(tt.Op("ttnn.matmul", ttnn.matmul, operands, {}, "", 0, None)).uneven > 2
    )  # 1.2 is usual

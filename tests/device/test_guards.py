"""What a call may write beside its output, with the guards alone."""

import pytest


@pytest.fixture(scope="module")
def records(module_run):
    return module_run("damage.py", "--without", "sanitizer").by("variant")


@pytest.mark.parametrize(
    "variant",
    [
        "right",
        "new_scratch",
        "scratch_declared",
        "scratch_read_back",
        "in_place",
        "output_tensor",
        "stock_copy",
        "from_the_host",
        "narrow_upload",
        "freed_upload",
    ],
)
def test_a_declared_write_or_an_upload_is_no_fault(records, variant):
    uploads = variant == "from_the_host" or variant.endswith("_upload")
    said = "cannot be traced, so its cycles are those of its kernels alone: ttnn: Writes are not supported"
    assert records[variant]["status"] == "pass"
    assert records[variant]["message"] == (f"{said} during trace capture" if uploads else None)


@pytest.mark.parametrize("variant", ["scratch", "scratch_beside_a_readback", "scratch_through_a_view"])
def test_a_changed_input_fails_and_the_message_says_how_to_declare_it(records, variant):
    record = records[variant]
    assert (record["status"], [each["kind"] for each in record["hazards"]]) == ("fail", ["changed_input"])
    assert "tensors.scratch" in record["message"] and "writes=" in record["message"]


def test_a_tensor_in_a_slots_dataclass_is_guarded(records):
    assert records["next_tensor"]["status"] == "fail"
    assert "it wrote to tensors.bystander" in records["next_tensor"]["message"]


def test_a_tensor_that_only_a_kernel_shows_is_guarded(records):
    assert "it changed its input tensor 1 of copying.py:" in records["kept_by_a_library"]["message"]


def test_a_program_refuses_another_tensor_than_the_one_whose_address_it_has(records):
    assert "in place of run()'s tensor 0" in records["swapped"]["message"]


def test_no_call_passes_on_the_answer_that_another_left_in_a_shared_output(records):
    assert (records["writes_nothing"]["status"], "hazards" in records["writes_nothing"]) == ("fail", False)

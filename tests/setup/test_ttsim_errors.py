"""ttsim's refusals are its own limits, and are kept apart from what it says of a program."""

import pytest

from ttprobe_ttsim.device import Ttsim


def explained(tmp_path, line, library="libttsim_bh.so"):
    (tmp_path / library).touch()
    return Ttsim(str(tmp_path / library)).explain("crash", f"opened\n[812] ERROR: {line}\nlater words\n")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (
            "UnsupportedFunctionality: tensix_sfpgt: lreg_dest=9",
            "ttsim does not model SFPGT with lreg_dest=9. That is the simulator's limit. A card runs it, "
            "and so does --device sim",
        ),
        ("UnimplementedFunctionality: tensix_unpacr: in_data_format=7", "in_data_format=7 (bfloat4_b). That"),
        (
            "MissingSpecification: tensix_sfp_stoch_rnd",
            "for this use of SFP_STOCH_RND. That is the simulator's",
        ),
        ("UntestedFunctionality: tensix_elw_op: src_a_fmt=1", "ELWMUL with src_a_fmt=1 (float16)"),
        ("UnimplementedFunctionality: tensix_cfg_wr32: reg=7", "function tensix_cfg_wr32 was given (reg=7)"),
        (
            "UndefinedBehavior: tensix_sfpshft2: instr_mod1=9",
            "ISA leaves undefined: SFPSHFT2 with instr_mod1=9",
        ),
        ("AssertionFailure: tensix_pacr", "a fault of its own, at this use of PACR. That says nothing about"),
    ],
)
def test_each_category_has_its_wording(tmp_path, line, said):
    status, message = explained(tmp_path, line)
    assert status == "crash"
    assert said in message
    assert ("limit" in message) == ("Functionality" in line or "Missing" in line)


def test_sim_is_offered_only_where_it_can_help(tmp_path):
    macro = explained(tmp_path, "UnsupportedFunctionality: tensix_sfploadmacro: explicitly out of scope")
    wormhole = explained(tmp_path, "UnsupportedFunctionality: tensix_sfpmov: mod=3", "libttsim_wh.so")
    assert macro[1].endswith("A card runs it")
    assert wormhole[1].endswith("--device sim:n150 may")


def test_an_error_of_someone_else_is_not_put_down_to_ttsim(tmp_path):
    assert explained(tmp_path, "ValueError: my_probe: oops") is None

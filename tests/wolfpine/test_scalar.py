"""The scalar and configuration units, and the window on Dst. Each case holds only with its fix."""

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.device.tiles import TensixTile
from framework.pe.tensix import backend
from framework.pe.tensix.util import TensixConfigurationConstants as Fields

from ttprobe_wolfpine.server.fixes import configuration, dst_window, scalar

CONFIG, BANK_BYTES, DST = 0xFFEF0000, 224 * 4, 0xFFBD8000
SCRATCH, DST_ACCESS, STATE_RESET = 209, 3, 4


class Tile:
    def __init__(self):
        self.tile = TensixTile(18, 18, 1, 2, profile=BLACKHOLE_PROFILE)
        self.backend, self.core = self.tile.tensix_coprocessor.getBackend(), self.tile.trisc1
        self.memory, self.registers = self.core.visible_memory, self.backend.gpr.getRegisters(1)
        self.config = self.backend.config_unit.config

    def store(self, address, value, size=4):
        self.memory.write(address, value.to_bytes(size, "little"))

    def load(self, address, size=4):
        return int.from_bytes(self.memory.read(address, size), "little")

    def tensix(self, unit, word):
        unit = self.backend.backend_units[unit]
        unit.next_instruction.append((word, 1))
        unit.clock_tick(0)


def scalar_registers_wrap(tile):
    tile.registers[:2] = 1, 0xFFFFFFFF
    for word in (0x58002040, 0x59003040, 0x5C804101):  # r0 + r1, r0 - r1, r1 << 4
        tile.tensix("THCON", word)
    assert tile.registers[2:5] == [0, 2, 0xFFFFFFF0]


def wormholes_way_into_the_configuration_is_refused(tile):
    with pytest.raises(NotImplementedError, match="REG2FLOP"):
        tile.tensix("THCON", 0x48400000)


def global_words_are_in_both_banks(tile):
    tile.store(CONFIG + 4 * SCRATCH, 5)
    tile.store(CONFIG + 4 * 179, 6)
    assert [tile.config[1][index] for index in (SCRATCH, 179)] == [5, 0]


def the_second_bank_has_a_first_word(tile):
    tile.store(CONFIG + BANK_BYTES, 9)
    assert [tile.load(CONFIG + bank * BANK_BYTES) for bank in (0, 1)] == [0, 9]


def the_third_bank_writes_both(tile):
    tile.store(CONFIG + 2 * BANK_BYTES + 4, 9)
    assert tile.config[0][1] == tile.config[1][1] == 9


def a_threads_words_can_be_read(tile):
    tile.tensix("CFG", 0xB2011234)
    assert tile.load(CONFIG + 3 * BANK_BYTES + 4 * (68 + 1)) == 0x1234


def part_of_a_word_can_be_read(tile):
    tile.store(CONFIG + 4, 0x11223344)
    assert tile.load(CONFIG + 6, 2) == 0x1122


def a_reset_clears_a_bank_but_for_its_global_words(tile):
    tile.config[0][1] = tile.config[0][SCRATCH] = 7
    tile.tensix("CFG", 0xB3010100 | STATE_RESET)  # RMWCIB does not reset
    assert tile.config[0][1] == 7
    tile.store(CONFIG + 4 * STATE_RESET, 1)
    assert (tile.config[0][1], tile.config[0][SCRATCH]) == (0, 7)


def four_words_are_written_aligned(tile):
    tile.registers[4:8] = 1, 2, 3, 4
    tile.tensix("CFG", 0xB0058000 | 65)
    assert tile.config[0][64:68] == [1, 2, 3, 4]


def a_scratch_word_is_masked_and_rotated_into_place(tile):
    tile.config[0][SCRATCH], tile.config[0][20] = 0xFAB, 0x11111111
    tile.tensix("CFG", 0xB8 << 24 | 7 << 15 | 24 << 10 | 20)
    assert tile.config[0][20] == 0x1111AB11


def a_core_reads_and_writes_dst(tile):
    dst = tile.backend.dst
    for kind, size, value, held in (
        (0, 4, 0x3FC00001, 0x407F0001),  # just over 1.5
        (1, 4, 2**32 - 5, 0x80000005),
        (2, 2, 0x3E00, 0x400F),  # 1.5 as float16
        (3, 2, 0xBFC0, 0xC07F),  # -1.5 as bfloat16
        (4, 2, 2**16 - 5, 0x8005),
    ):
        tile.config[0][DST_ACCESS] = kind << Fields.get_shamt("RISC_DEST_ACCESS_CTRL_SEC1_fmt")
        tile.store(DST + 35 * size, value, size)
        assert (dst.getDst32b if size == 4 else dst.getDst16b)(2, 3) == held
        assert tile.load(DST + 35 * size, size) == value


CASES = {
    scalar_registers_wrap: scalar,
    wormholes_way_into_the_configuration_is_refused: scalar,
    global_words_are_in_both_banks: configuration,
    the_second_bank_has_a_first_word: configuration,
    the_third_bank_writes_both: configuration,
    a_threads_words_can_be_read: configuration,
    part_of_a_word_can_be_read: configuration,
    a_reset_clears_a_bank_but_for_its_global_words: configuration,
    four_words_are_written_aligned: configuration,
    a_scratch_word_is_masked_and_rotated_into_place: configuration,
    a_core_reads_and_writes_dst: dst_window,
}
PATCHED = (
    (backend, "ScalarUnit"),
    (backend, "TensixBackendConfigurationUnit"),
    (TensixTile, "__init__"),
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_case_holds_only_with_its_fix(case, monkeypatch):
    unfixed = Tile()
    with pytest.raises((Exception, pytest.fail.Exception)):
        case(unfixed)
    for owner, name in PATCHED:
        monkeypatch.setattr(owner, name, vars(owner)[name])
    CASES[case].apply()
    case(Tile())

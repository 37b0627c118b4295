// Instructions that move words between registers, lanes and the unit's configuration.
#include <bit>

#include "tensix/vector/lanes.hpp"

namespace sim {
namespace vector {
namespace {

// Registers 8 to 14 after a reset. SFPCONFIG can also restore the last four.
constexpr std::array kConstants{0.8373F, 0.0F, 1.0F, -1.0F, 1.0F / 512, -0.67487759F, -0.34484843F};
constexpr u32 kFirstProgrammable = 11, kEvenNumbers = 15;

// What SFPCONFIG and SFPMOV can name besides the macros' words.
constexpr u32 kRandom = 9, kLaneConfig = 15;
constexpr u32 kRowMaskBits = 12;

// By the mode of SFPSWAP. In the other lanes, VD gets the smaller word. In later modes, no lane's does.
constexpr std::array<Mask, 9> kLargerToVd{0,          0,          0xFFFF0000, 0xFF00FF00, 0x00FFFF00,
                                          0xFFFFFF00, 0xFFFF00FF, 0xFF00FFFF, 0x00FFFFFF};

Words constant(u32 index) {
    return each_lane([=](u32) { return std::bit_cast<u32>(kConstants[index - kWritable]); });
}

// The first register gets the second's word in the swapped lanes, and otherwise its own.
Words either(const VectorState& state, u32 own, u32 other, Mask swapped) {
    const Words &kept = state.registers[own], &taken = state.registers[other];
    return each_lane([&](u32 i) { return choose(all_if_in(swapped, i), taken[i], kept[i]); });
}

void set_lane_config(VectorState& state, const Words& config) {
    state.config = config;
    state.options = 0;
    for (const u32 word : config) state.options |= word;
    for (u32 option = 0; option < state.lanes_with.size(); ++option) {
        const bool is_used = bit(state.options, option);
        state.lanes_with[option] = is_used ? lanes_where([&](u32 i) { return bit(config[i], option); }) : 0;
    }
    state.unmasked = lanes_where([&](u32 i) { return !bit(config[i], kRowMaskBits + i / kRowLanes); });
    set_condition(state, state.condition);
}

u32 operate(u32 mode, u32 old, u32 value) {
    return std::array{value, old | value, old & value, old ^ value}[mode >> 1 & 3];
}

}  // namespace

void load_immediate(VectorState& state, const Op& op) {
    const u32 half = op.word & 0xFFFF;
    u32 value = half, kept = 0;
    if (op.mode == 0 || op.mode == 8) value = half << 16;
    if (op.mode == 1) value = half_to_float(half);
    if (op.mode == 4) value = sign_extend(half, 16);
    if (op.mode >= 8) kept = op.mode == 8 ? 0xFFFF : 0xFFFF0000;
    const Words& old = state.registers[op.vd];
    write(state, op.vd, each_lane([&](u32 i) { return (old[i] & kept) | value; }), state.enabled);
}

void move(VectorState& state, const Op& op) {
    Words words{};
    if (!bit(op.mode, 3)) {
        const u32 flipped = bit(op.mode, 0) ? kSign : 0;
        words = each_lane([&](u32 i) { return state.registers[op.vc][i] ^ flipped; });
    } else if (op.vc <= Macros::kMisc) {
        words = each_lane([&](u32 i) { return state.macros.words[op.vc][i % kRowLanes]; });
    } else if (op.vc == kRandom) {
        words = state.random.draw(state.enabled);
    } else if (op.vc == kLaneConfig) {
        words = state.config;
    }
    check_target(state, op, op.target);
    write(state, op.target, words, op.mode == 2 ? kEveryLane : state.enabled);
}

void start_swap(VectorState& state, const Op& op) {
    Mask swapped = kEveryLane;
    if (op.mode != 0) {
        const Words &c = state.registers[op.vc], &d = state.registers[op.vb];
        // Equal words are swapped too where VD gets the larger, which decides the order of tied indices.
        swapped = lanes_where([&](u32 i) { return is_less(c[i], d[i]); });
        swapped ^= op.mode < kLargerToVd.size() ? kLargerToVd[op.mode] : kEveryLane;
        swapped ^= state.lanes_with[kReverseSwap];
    }
    state.swap = {op, state.enabled, swapped};
}

void finish_swap(VectorState& state) {
    const auto [op, enabled, swapped] = state.swap;
    state.swap.enabled = 0;
    // Where indices are tracked, registers 4 to 7 hold those of registers 0 to 3, and no values.
    const Mask tracked = enabled & state.lanes_with[kTrackIndex];
    const auto lanes_of = [&, all = enabled](u32 target) { return target / 4 == 1 ? all & ~tracked : all; };
    write(state, op.target, either(state, op.vb, op.vc, swapped), lanes_of(op.target));
    write(state, op.vc, either(state, op.vc, op.vb, swapped), lanes_of(op.vc));
    if ((tracked & swapped) == 0) return;
    const u32 c_index = 4 + op.vc % 4, d_index = 4 + op.vd % 4;
    write(state, c_index, state.registers[d_index], tracked & swapped);
    if (op.vd < kWritable) write(state, d_index, state.registers[c_index], tracked & swapped);
}

// In each group of four registers, register and row trade places.
void transpose(VectorState& state, const Op& /*op*/) {
    for (u32 target = 0; target < kWritable; ++target) {
        Words words;
        for (u32 row = 0; row < 4; ++row) {
            const u32* from = &state.registers[(target & 4) + row][target % 4 * kRowLanes];
            std::memcpy(&words[row * kRowLanes], from, kRowLanes * sizeof(u32));
        }
        write(state, target, words, state.enabled);
    }
}

// SFPSHFT2 shifts bits, lanes within their row, or registers 1 to 3 down by one.
void shuffle(VectorState& state, const Op& op) {
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    if (op.mode == 5) return write_result(state, op, [&](u32 i) { return shifted(b[i], c[i]); });
    if (op.mode == 6) return write_result(state, op, [&](u32 i) { return shifted(b[i], op.imm12()); });
    Words moved{};
    if (op.mode == 1) std::memcpy(moved.data(), &state.registers[0][kRowLanes], 3 * kRowLanes * sizeof(u32));
    if (op.mode >= 2) {
        std::memcpy(&moved[1], c.data(), (kLanes - 1) * sizeof(u32));
        // A shift should bring in zeros. On Wormhole it brings in what the last rotation did.
        if (op.mode != 4 && state.is_wormhole()) state.last_rotated = c;
        const Words& wrapped = op.mode == 4 ? state.last_rotated : c;
        for (u32 i = 0; i < kLanes; i += kRowLanes) moved[i] = wrapped[i + kRowLanes - 1];
    }
    if (op.mode >= 3) return write_result(state, op, [&](u32 i) { return moved[i]; });
    for (u32 target = 0; target < 3; ++target)
        write(state, target, state.registers[target + 1], state.enabled);
    write(state, 3, moved, state.enabled);
}

void set_macro_word(Macros& macros, u32 index, const Words& values, Mask lanes) {
    for (u32 i = 0; i < kRowLanes; ++i) {
        if (bit(lanes, i)) macros.words[index][i] = values[i];
    }
    u32 differences = 0;
    for (const auto& words : macros.words) {
        for (const u32 word : words) differences |= word ^ words[0];
    }
    macros.lanes_differ = differences != 0;
}

// SFPCONFIG gives each column of lanes what its first lane has, and heeds only that lane's flag.
void configure(VectorState& state, const Op& op) {
    Mask columns = state.condition.uses_flags ? state.condition.flags & 0xFF : 0xFF;
    for (u32 i = 0; i < kRowLanes; ++i) {
        if (bit(op.mode, 3) && !bit(op.imm16(), 2 * i)) columns &= ~(1U << i);
    }
    const Mask lanes = columns * 0x01010101;
    const bool is_immediate = bit(op.mode, 0) && op.vd >= Macros::kSequences;
    Words values;
    for (u32 i = 0; i < kLanes; ++i)
        values[i] = is_immediate ? op.imm16() : state.registers[0][i % kRowLanes];

    if (op.vd <= Macros::kMisc) {
        for (u32 i = 0; op.vd == Macros::kMisc && i < kRowLanes; ++i) {
            values[i] = operate(op.mode, state.macros.words[op.vd][i], values[i] & 0xFFF);
        }
        set_macro_word(state.macros, op.vd, values, lanes);
    } else if (op.vd == kLaneConfig) {
        // An immediate does not reach the top two bits.
        const u32 reached = is_immediate ? 0xFFFF : 0x3FFFF;
        for (u32 i = 0; i < kLanes; ++i) {
            const u32 old = state.config[i];
            values[i] = choose(all_if_in(lanes, i) & reached, operate(op.mode, old, values[i]), old);
        }
        set_lane_config(state, values);
    } else if (op.vd >= kFirstProgrammable) {
        add_write(state.writes, op.vd, is_immediate ? constant(op.vd) : values, lanes);
    }
}

}  // namespace vector

VectorState::VectorState(Arch arch) : arch(arch) {
    using namespace vector;
    for (u32 index = kWritable; index < kEvenNumbers; ++index) registers[index] = constant(index);
    registers[kEvenNumbers] = each_lane([](u32 i) { return 2 * i; });
}

}  // namespace sim

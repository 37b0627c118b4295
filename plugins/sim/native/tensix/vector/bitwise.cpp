// Instructions on integers, and on the fields of floats.
#include <bit>

#include "tensix/vector/lanes.hpp"

namespace sim::vector {
namespace {

bool is_immediate(const Op& op) { return bit(op.mode, 0); }

// Writes the result. Where `tested` has any of `bits`, it may set the flags, which the mode's top bit
// inverts.
void finish(VectorState& state, const Op& op, const Words& result, bool sets_flags, const Words& tested,
            u32 bits) {
    write_result(state, op, [&](u32 i) { return result[i]; });
    if (op.vd >= kWritable || (!sets_flags && !bit(op.mode, 3))) return;
    const Mask flags =
        sets_flags ? lanes_where([&](u32 i) { return (tested[i] & bits) != 0; }) : state.condition.flags;
    set_flags(state, flags ^ all_if(bit(op.mode, 3)));
}

// Gives VC with a field from the immediate, or from the second operand, once that is shifted left.
void replace_field(VectorState& state, const Op& op, u32 bits, u32 immediate_shift, u32 operand_shift) {
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    const u32 immediate = op.imm12() << immediate_shift, uses_immediate = all_if(is_immediate(op));
    write_result(state, op, [&](u32 i) {
        return choose(bits, choose(uses_immediate, immediate, b[i] << operand_shift), c[i]);
    });
}

}  // namespace

void add(VectorState& state, const Op& op) {
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    const u32 immediate = op.imm12(), uses_immediate = all_if(is_immediate(op)),
              negates = all_if(bit(op.mode, 1));
    const Words sum = each_lane(
        [&](u32 i) { return c[i] + choose(uses_immediate, immediate, (b[i] ^ negates) - negates); });
    finish(state, op, sum, !bit(op.mode, 2), sum, kSign);
}

void leading_zeros(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    const u32 bits = bit(op.mode, 2) ? kMagnitude : ~0U;
    finish(state, op, each_lane([&](u32 i) { return std::countl_zero(c[i] & bits); }), bit(op.mode, 1), c,
           bits);
}

void exponent(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    const u32 bias = bit(op.mode, 0) ? 0 : 127;
    const Words result = each_lane([&](u32 i) { return field(c[i], 23, 8) - bias; });
    finish(state, op, result, bit(op.mode, 1), result, kSign);
}

void mantissa(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    const u32 hidden = op.mode == 0 ? 1 << 23 : 0;
    write_result(state, op, [&](u32 i) { return (c[i] & kMantissa) | hidden; });
}

void set_sign(VectorState& state, const Op& op) { replace_field(state, op, kSign, 31, 0); }

void set_exponent(VectorState& state, const Op& op) {
    replace_field(state, op, kExponent, 23, op.mode == 2 ? 0 : 23);
}

void set_mantissa(VectorState& state, const Op& op) { replace_field(state, op, kMantissa, 11, 0); }

// SFPDIVP2 sets the exponent, or adds to it with wrap-around. Adding spares infinities and NaNs.
void scale(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    const u32 given = op.imm12() << 23, kept = op.mode == 0 ? 0 : kExponent;
    write_result(state, op, [&](u32 i) {
        const u32 old = c[i] & kept;
        return old == kExponent ? c[i] : choose(kExponent, old + given, c[i]);
    });
}

void absolute(VectorState& state, const Op& op) {
    const Words& c = state.registers[op.vc];
    if (op.mode == 1) {
        // A negative NaN stays as it is.
        write_result(state, op, [&](u32 i) { return c[i] > (kSign | kExponent) ? c[i] : c[i] & kMagnitude; });
    } else {
        write_result(state, op, [&](u32 i) { return i32(c[i]) < 0 ? -c[i] : c[i]; });
    }
}

void logic(VectorState& state, const Op& op) {
    const Words &b = state.registers[op.vb], &c = state.registers[op.vc];
    switch (op.opcode) {
        case kSfpand: return write_result(state, op, [&](u32 i) { return b[i] & c[i]; });
        case kSfpor: return write_result(state, op, [&](u32 i) { return b[i] | c[i]; });
        case kSfpxor: return write_result(state, op, [&](u32 i) { return b[i] ^ c[i]; });
        default: return write_result(state, op, [&](u32 i) { return ~c[i]; });
    }
}

void shift(VectorState& state, const Op& op) {
    const Words &c = state.registers[op.vc], &values = (op.mode & 5) == 5 ? c : state.registers[op.vb];
    const u32 immediate = op.imm12(), uses_immediate = all_if(is_immediate(op));
    const auto amount = [&](u32 i) { return choose(uses_immediate, immediate, c[i]); };
    if (bit(op.mode, 1)) {
        write_result(state, op, [&](u32 i) { return shifted(i32(values[i]), amount(i)); });
    } else {
        write_result(state, op, [&](u32 i) { return shifted(values[i], amount(i)); });
    }
}

}  // namespace sim::vector

// Instructions on the lanes' flags, and on the stack that nests `v_if`.
#include "tensix/vector/lanes.hpp"

namespace sim::vector {
namespace {

constexpr u32 kInvert = 13, kSetAll = 14;  // modes of SFPPUSHC and SFPPOPC

Condition combine(u32 mode, Mask old, Condition other) {
    // By mode: bit `2 * old + other` is the new flag.
    constexpr std::array<u8, kInvert> kTruthTables{0,   0xA, 0x5, 0x8, 0xE, 0x4, 0xD,
                                                   0x2, 0xB, 0x1, 0x7, 0x6, 0x9};
    if (mode >= kSetAll) return {all_if(mode == kSetAll), true};
    const auto entry = [&](u32 index) { return all_if(bit(kTruthTables[mode], index)); };
    const Mask flags =
        choose(old, choose(other.flags, entry(3), entry(2)), choose(other.flags, entry(1), entry(0)));
    return {flags, other.uses_flags};
}

}  // namespace

void check(VectorState& state, const Op& op) {
    if (bit(op.mode, 3) || !state.condition.uses_flags) return set_flags(state, 0);
    if (bit(op.mode, 0)) return set_flags(state, all_if(bit(op.imm12(), 0)));
    const Words& c = state.registers[op.vc];
    const u32 tested = bit(op.mode, 1) ? ~0U : kSign;
    set_flags(state, lanes_where([&](u32 i) { return (c[i] & tested) != 0; }) ^ all_if(bit(op.mode, 2)));
}

void compare(VectorState& state, const Op& op) {
    const Words &c = state.registers[op.vc], &d = state.registers[op.vb];
    const Mask holds = lanes_where([&](u32 i) { return is_less(c[i], d[i]); }) ^ all_if(op.opcode == kSfple);
    if (bit(op.mode, 3)) write_result(state, op, [=](u32 i) { return all_if_in(holds, i); });
    if (bit(op.mode, 0)) set_flags(state, holds);
    if (bit(op.mode, 1) && state.depth != 0) {
        Mask& flags = state.stack[state.depth - 1].flags;
        flags = bit(op.mode, 2) ? flags | holds : flags & holds;
    }
}

void enable(VectorState& state, const Op& op) {
    const bool uses_flags =
        bit(op.mode, 1) ? bit(op.imm12(), 0) : state.condition.uses_flags != bit(op.mode, 0);
    set_condition(state, {all_if(!bit(op.mode, 3) || bit(op.imm12(), 1)), uses_flags});
}

void otherwise(VectorState& state, const Op& /*op*/) {
    const Condition outer = state.depth != 0 ? state.stack[state.depth - 1] : Condition{},
                    inner = state.condition;
    set_condition(state,
                  {outer.uses_flags && inner.uses_flags ? outer.flags & ~inner.flags : 0, inner.uses_flags});
}

void push(VectorState& state, const Op& op) {
    if (op.mode == 0) {
        if (state.depth == state.stack.size()) {
            stop(Blame::kUndefined, "SFPPUSHC with conditions nested more than %u deep", state.depth);
        }
        state.stack[state.depth++] = state.condition;
        return;
    }
    if (state.depth == 0) stop(Blame::kUndefined, "SFPPUSHC with mode %u and an empty stack", op.mode);
    Condition& top = state.stack[state.depth - 1];
    if (op.mode == kInvert) {
        top = {~state.condition.flags, state.condition.uses_flags};
        set_condition(state, top);
    } else {
        top = combine(op.mode, top.flags, state.condition);
    }
}

void pop(VectorState& state, const Op& op) {
    // A fault of Wormhole's.
    if (state.is_wormhole() && op.mode != 0 && state.depth == state.stack.size())
        state.stack[0] = state.stack.back();
    if (op.mode == 0) {
        if (state.depth == 0) stop(Blame::kUndefined, "SFPPOPC with an empty stack");
        set_condition(state, state.stack[--state.depth]);
    } else if (op.mode == kInvert) {
        set_condition(state, {~state.condition.flags, state.condition.uses_flags});
    } else {
        const Condition top = state.depth != 0 ? state.stack[state.depth - 1] : Condition{0, false};
        set_condition(state, combine(op.mode, state.condition.flags, top));
    }
}

}  // namespace sim::vector

// What the vector instructions share: words in lanes, and where results go (VectorUnit.md, LReg.md).
#pragma once

#include "base/simd.hpp"
#include "base/stop.hpp"
#include "tensix/vector/instructions.hpp"
#include "tensix/vector/state.hpp"

namespace sim::vector {

constexpr u32 kSign = 0x80000000, kMagnitude = 0x7FFFFFFF, kExponent = 0x7F800000, kMantissa = 0x007FFFFF;
constexpr u32 kZeroRegister = 9, kOneRegister = 10;

// Bits of a lane's configuration.
enum Option : u8 {
    kFp16HasInfinity,
    kNoTemplateLoads,
    kTrackIndex,
    kLoadIndex,
    kBlockStore,
    kBlockLoad,
    kLoadOddColumns,
    kStoreOddColumns,
    kReverseSwap,
};

// A table, since not every CPU can shift each lane by its own amount.
constexpr Words kLaneBits = [] {
    Words bits{};
    for (u32 i = 0; i < kLanes; ++i) bits[i] = 1U << i;
    return bits;
}();

constexpr u32 all_if(bool holds) { return holds ? ~0U : 0; }
constexpr u32 choose(u32 bits, u32 ones, u32 zeros) { return (ones & bits) | (zeros & ~bits); }
constexpr u32 all_if_in(Mask lanes, u32 lane) { return all_if((lanes & kLaneBits[lane]) != 0); }

template <class Word>
SIM_INLINE Words each_lane(Word word_of) {
    Words words;
    for (u32 i = 0; i < kLanes; ++i) words[i] = word_of(i);
    return words;
}

template <class Test>
SIM_INLINE Mask lanes_where(Test holds) {
    Mask lanes = 0;
    for (u32 i = 0; i < kLanes; ++i) lanes |= kLaneBits[i] & all_if(holds(i));
    return lanes;
}

// Compares sign and magnitude, which also orders floats: -NaN < -inf < -0 < 0 < inf < NaN.
constexpr bool is_less(u32 left, u32 right) {
    const i32 both_negative = i32(left & right) >> 31;
    return (i32(left) ^ both_negative) < (i32(right) ^ both_negative);
}

// Widens FP16, taking every exponent for an ordinary one.
constexpr u32 half_to_float(u32 half) {
    return (half & 0x8000) << 16 | (((half & 0x7FFF) << 13) + (112 << 23));
}

// Left for a positive amount and right for a negative one, by its size modulo 32.
template <class T>
constexpr u32 shifted(T value, u32 amount) {
    return i32(amount) >= 0 ? u32(value) << (amount & 31) : u32(value >> (-amount & 31));
}

template <u32 kCapacity>
void add_write(Writes<kCapacity>& writes, u32 target, const Words& values, Mask lanes) {
    if (writes.count == kCapacity) stop(Blame::kSimulator, "the vector unit wrote too much in one cycle");
    writes.values[writes.count] = values;
    writes.targets[writes.count] = target;
    writes.lanes[writes.count++] = lanes;
}

constexpr bool is_writable(u32 target) { return target < kWritable || target == kStaging; }

inline void write(VectorState& state, u32 target, const Words& values, Mask lanes) {
    if (is_writable(target)) add_write(state.writes, target, values, lanes);
}

// Silicon corrupts a computed value in a register that is tracking indices.
inline void check_target(const VectorState& state, const Op& op, u32 target) {
    if (bit(state.options, kTrackIndex) && target >= 4 && target < kWritable) {
        stop(Blame::kLimit, "%s with a result in register %u while indices are tracked", name_of(op), target);
    }
}

template <class Word>
SIM_INLINE void write_result(VectorState& state, const Op& op, Word word_of) {
    check_target(state, op, op.target);
    write(state, op.target, each_lane(word_of), state.enabled);
}

inline void set_condition(VectorState& state, Condition condition) {
    state.condition = condition;
    state.enabled = condition.uses_flags ? condition.flags & state.unmasked : state.unmasked;
}

// Lanes that are not enabled keep theirs.
inline void set_flags(VectorState& state, Mask flags) {
    set_condition(state, {choose(state.enabled, flags, state.condition.flags), state.condition.uses_flags});
}

}  // namespace sim::vector

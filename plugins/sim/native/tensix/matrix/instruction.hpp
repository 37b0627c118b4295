// A matrix instruction, with what the configuration and the row counters make of it.
#pragma once

#include "base/simd.hpp"
#include "tensix/backend.hpp"
#include "tensix/dst.hpp"
#include "tensix/matrix/fields.hpp"

namespace sim::matrix {

enum Operand : u8 { kA, kB };

// Which of a source value's 19 bits a format has.
enum Style : u32 { kBf16 = 0x7F8FF, kFp16 = 0x7FF1F, kTf32 = 0x7FFFF };
constexpr u32 kSign = 1 << 18;

SIM_INLINE U32x16 read_half(const Dst& dst, u32 row) {
    return converted<U32x16>(load_vector<U16x16>(&dst.bits[row]));
}

SIM_INLINE void write_half(Dst& dst, u32 row, U32x16 values) {
    store_vector(&dst.bits[row], converted<U16x16>(values));
}

// Up to eight rows of Dst.
struct Block {
    Dst* dst;
    bool is_wide, ignores_flags;
    u32 count;
    std::array<u32, 8> rows;

    bool is_cleared(u32 row) const { return !dst->is_valid[row] && !ignores_flags; }

    SIM_INLINE U32x16 read(u32 index, u32 cleared = 0) const {
        const u32 row = rows[index];
        if (is_cleared(row)) return U32x16{} + cleared;
        const U32x16 high = read_half(*dst, row);
        return is_wide ? high << 16 | read_half(*dst, row + DstRows::kLowHalf) : high;
    }

    SIM_INLINE void write(u32 index, U32x16 values) const {
        const u32 row = rows[index];
        write_half(*dst, row, is_wide ? values >> 16 : values);
        if (is_wide) write_half(*dst, row + DstRows::kLowHalf, values);
        dst->is_valid[row] = true;
    }
};

class Instruction {
public:
    Instruction(Backend& backend, u32 thread, u32 word)
        : backend(backend),
          at(backend.rwcs[thread]),
          thread(thread),
          word(word),
          shared_(backend.config.of(thread)),
          own_(backend.config.threads[thread]) {}

    Backend& backend;
    RowCounters& at;
    const u32 thread, word;

    bool is_integer() const { return !forces_fp16() && kIntegerMath.in(shared_) != 0; }
    bool is_wide() const { return is_integer() || (!forces_fp16() && kFp32Dst.in(shared_) != 0); }
    bool is_stochastic() const { return kRoundsStochastically.in(shared_) != 0; }
    // Whether moves, and arithmetic on SrcB, take an exponent of 0 for zero.
    bool flushes() const { return kNoZeroFlags.in(shared_) == 0; }
    u32 phase() const { return (at.phase + own(kFirstPhase)) & 3; }

    Style style(Operand operand) const { return style_by(operand, bank(operand).format); }
    // Moves between SrcB and Dst go by SrcA's settings, but by SrcB's bank.
    Style style_of_b_in_dst() const { return style_by(kA, bank(kB).format); }

    Source::Bank& bank(Operand operand) const {
        Source& source = backend.sources[operand];
        return source.banks[source.matrix_bank];
    }

    // The aligned run of rows in which the counter, with this offset, lies. Counts are powers of two.
    Source::Row* rows(Operand operand, u32 count, u32 offset = 0) const {
        return &bank(operand).rows[((operand == kA ? at.a : at.b) + offset) & (Source::kRows - count)];
    }

    u32 dst_row() const { return (word + at.dst + kDstOffset.in(own_) + kDstBase.in(shared_)) % Dst::kRows; }

    Block block(u32 count, bool is_wide) const {
        Block block{&backend.dst, is_wide, kNoDstFlags.in(shared_) != 0, count, {}};
        const DstRows places(backend.config);
        const u32 first = dst_row() & ~(count - 1);
        // Every order of rows keeps runs of four.
        const u32 upper = places.of(first, is_wide), lower = places.of(first + 4, is_wide);
        block.rows = {upper, upper + 1, upper + 2, upper + 3, lower, lower + 1, lower + 2, lower + 3};
        return block;
    }

private:
    // A branch between two constant places is quicker than a place from a table.
    SIM_INLINE u32 own(const ByArch<ConfigField>& setting) const {
        return backend.is_wormhole() ? setting.wormhole.in(own_) : setting.blackhole.in(own_);
    }
    bool forces_fp16() const { return own(kForcesFp16) != 0; }

    Style style_by(Operand settings, u32 format) const {
        constexpr u32 kTf32Code = 4;
        constexpr u32 kLikeBf16 = 0x83E1;  // by code: float32, bfloat16, its block formats, int32, uint16
        if (forces_fp16()) return kFp16;
        // Only Blackhole takes a format from what was unpacked.
        if (backend.is_wormhole() || format == Source::kNoFormat ||
            kNoImpliedFormat[settings].in(own_) != 0) {
            const bool is_overridden = kOverridesFormat[settings].in(shared_) != 0;
            format = is_overridden ? kOverridingFormat[settings].in(shared_) : kFormat[settings].in(shared_);
        }
        return format == kTf32Code ? kTf32 : bit(kLikeBf16, format & 15) ? kBf16 : kFp16;
    }

    const std::array<u32, Config::kWords>& shared_;
    const std::array<u16, Config::kThreadWords>& own_;
};

// Between a source's order of bits and Dst's, where TF32 has 32 bits and the others 16.
SIM_INLINE U32x16 source_to_dst(U32x16 bits, Style style) {
    if (style == kFp16) return (bits >> 3 & 0xFFE0) | (bits & 0x1F);
    const U32x16 half = (bits >> 3 & 0xFF00) | (bits & 0xFF);
    return style == kTf32 ? half << 16 | (bits & 0x700) << 5 : half;
}

SIM_INLINE U32x16 dst_to_source(U32x16 values, Style style, bool is_wide) {
    const U32x16 half = is_wide ? values >> 16 : values;
    if (style == kFp16) return (half & 0xFFE0) << 3 | (half & 0x1F);
    const U32x16 bits = (half & 0xFF00) << 3 | (half & 0xFF);
    return style == kTf32 ? bits | (values >> 5 & 0x700) : bits;
}

// In moves.cpp.
void move_a_to_dst(const Instruction& op);
void move_b_to_dst(const Instruction& op);
void move_from_dst(const Instruction& op, Operand target);
void move_b_to_a(const Instruction& op);
void transpose_b(const Instruction& op);
void shift_b(const Instruction& op);

// In pooling.cpp.
void pool_maximum(const Instruction& op);

}  // namespace sim::matrix

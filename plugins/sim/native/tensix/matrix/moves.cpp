// Moves between SrcA, SrcB and Dst, and within SrcB.
#include <utility>

#include "tensix/matrix/instruction.hpp"

namespace sim::matrix {
namespace {

// The columns that SFPCONFIG has closed to moves, as bits.
u32 blocked_columns(const Instruction& op) {
    constexpr u32 kBlockDestMov = 9;  // two bits of a lane's configuration, for its two columns
    const VectorState& vector = op.backend.vector;
    if (field(vector.options, kBlockDestMov, 2) == 0) return 0;
    u32 columns = 0;
    for (u32 lane = 0; lane < kColumns / 2; ++lane) {
        columns |= field(vector.config[lane], kBlockDestMov, 2) << 2 * lane;
    }
    return columns;
}

SIM_INLINE U32x16 merged(U32x16 old, U32x16 values, u32 blocked) {
    return ((U32x16{} + 1) << kLaneNumbers & blocked) != 0 ? old : values;
}

SIM_INLINE U32x16 flushed(U32x16 bits) { return (bits & 0xFF) != 0 ? bits : U32x16{}; }

SIM_INLINE void write_source(Source::Row* row, U32x16 bits, u32 blocked) {
    store_vector(row, merged(load_vector<U32x16>(row), bits, blocked));
}

u32 source_offset(const Instruction& op) { return field(op.word, 17, 6); }
bool uses_low_half(const Instruction& op) { return bit(op.word, 23); }

SIM_INLINE void write_dst(const Instruction& op, const Source::Row* rows, u32 count, Style style) {
    const bool low_half = uses_low_half(op), flushes = op.flushes();
    if (low_half && style == kTf32) stop(Blame::kUndefined, "a move of TF32 into the low half of Dst");
    const Block block = op.block(count, low_half || style == kTf32);
    const u32 blocked = blocked_columns(op);
#pragma GCC unroll 1
    for (u32 row = 0; row < count; ++row) {
        const auto bits = load_vector<U32x16>(&rows[row]);
        U32x16 values = source_to_dst(flushes ? flushed(bits) : bits, style);
        if (low_half) values |= block.read(row) & 0xFFFF0000;
        block.write(row, blocked != 0 ? merged(block.read(row), values, blocked) : values);
    }
}

}  // namespace

void move_a_to_dst(const Instruction& op) {
    const u32 count = bit(op.word, 13) ? 8 : 1;
    const Source::Row* rows = op.rows(kA, count, source_offset(op));
    vectorised<write_dst>(op, rows, count, op.style(kA));
}

void move_b_to_dst(const Instruction& op) {
    const u32 mode = field(op.word, op.backend.is_wormhole() ? 12 : 11, 3);
    const bool spreads_column = bit(mode, 0), spreads_row = bit(mode, 1);
    const u32 count = spreads_row ? 8 : bit(mode, 2) ? 4 : 1, style = op.style(kB);
    const Source::Row* from = op.rows(kB, spreads_row ? 1 : count, source_offset(op));
    std::array<Source::Row, 8> spread;
    for (u32 row = 0; row < count; ++row) {
        const Source::Row& source = from[spreads_row ? 0 : row];
        store_vector(&spread[row],
                     (spreads_column ? U32x16{} + source[0] : load_vector<U32x16>(&source)) & style);
    }
    const Source::Row* rows = spread.data();
    vectorised<write_dst>(op, rows, count, op.style_of_b_in_dst());
}

void move_from_dst(const Instruction& op, Operand target) {
    const Style style = target == kA ? op.style(kA) : op.style_of_b_in_dst();
    const bool low_half = uses_low_half(op), is_wide = op.is_wide();
    if (!is_wide && (low_half || style == kTf32)) {
        stop(Blame::kUndefined, "MOVD2%c of 32-bit values from a 16-bit Dst", "AB"[target]);
    }
    const u32 count = bit(op.word, 13) ? 4 : 1, blocked = blocked_columns(op);
    const Block block = op.block(count, is_wide);
    Source::Row* rows = op.rows(target, count, source_offset(op));
    for (u32 row = 0; row < count; ++row) {
        const U32x16 values = block.read(row);
        const U32x16 bits = low_half && style == kTf32
                                ? values & 0x1FFF
                                : dst_to_source(low_half ? values << 16 : values, style, is_wide);
        write_source(&rows[row], bits, blocked);
    }
}

void move_b_to_a(const Instruction& op) {
    const u32 count = bit(op.word, 13) ? 4 : 1, blocked = blocked_columns(op);
    const Source::Row* from = op.rows(kB, count, field(op.word, 0, 6));
    Source::Row* to = op.rows(kA, count, source_offset(op));
    for (u32 row = 0; row < count; ++row) {
        const auto bits = load_vector<U32x16>(&from[row]);
        write_source(&to[row], op.flushes() ? flushed(bits) : bits, blocked);
    }
}

// Always the second face.
void transpose_b(const Instruction& op) {
    Source::Row* face = &op.bank(kB).rows[Source::kFaceRows];
    for (u32 row = 0; row < kColumns; ++row) {
        for (u32 column = 0; column < row; ++column) std::swap(face[row][column], face[column][row]);
    }
}

void shift_b(const Instruction& op) {
    Source::Row& row = *op.rows(kB, 1, field(op.word, 0, 6));
    const u32 last = bit(op.word, 10) ? 0 : row[0];
    for (u32 column = 0; column + 1 < kColumns; ++column) row[column] = row[column + 1];
    row.back() = last;
}

}  // namespace sim::matrix

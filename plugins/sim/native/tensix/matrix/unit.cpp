// The matrix unit's instructions: which rows they take, and what they do to the banks and the row counters.
#include <algorithm>

#include "tensix/matrix/arithmetic.hpp"
#include "tensix/vector/instructions.hpp"

namespace sim {
namespace matrix {
namespace {

enum Opcode : u8 {
    kMovd2a = 0x08,
    kMovdbga2d = 0x09,
    kMovd2b = 0x0A,
    kMovb2a = 0x0B,
    kMovdbgb2d = 0x0C,
    kZeroacc = 0x10,
    kZerosrc = 0x11,
    kMova2d = 0x12,
    kMovb2d = 0x13,
    kTrnspsrcb = 0x16,
    kShiftxb = 0x18,
    kClrexphist = 0x21,
    kMvmul = 0x26,
    kElwmul = 0x27,
    kElwadd = 0x28,
    kDotpv = 0x29,
    kElwsub = 0x30,
    kGmpool = 0x33,
    kGapool = 0x34,
    kGatesrcrst = 0x35,
    kCleardvalid = 0x36,
    kSetrwc = 0x37,
    kIncrwc = 0x38,
    kSetdvalid = 0x57,
};

struct Legacy {
    u32 opcode;
    const char* name;
};
constexpr Legacy kLegacy[] = {
    {0x14, "TRNSPSRCA"},  {0x15, "RAREB"},     {0x17, "SHIFTXA"},    {0x1A, "SETASHRMH0"},
    {0x1B, "SETASHRMH1"}, {0x1C, "SETASHRMV"}, {0x1D, "SETPKEDGOF"}, {0x1E, "SETASHRMH"},
    {0x22, "CONV3S1"},    {0x23, "CONV3S2"},   {0x24, "MPOOL3S1"},   {0x25, "APOOL3S1"},
    {0x31, "MPOOL3S2"},   {0x32, "APOOL3S2"},  {0x39, "SETIBRWC"},   {0x3A, "MFCONV3S1"},
};

[[noreturn]] void refuse(u32 opcode) {
    for (const Legacy& legacy : kLegacy) {
        if (legacy.opcode == opcode) stop(Blame::kLimit, "the legacy instruction %s", legacy.name);
    }
    stop(Blame::kUndefined, "the matrix instruction with opcode 0x%02x", opcode);
}

constexpr std::array<Operand, 2> kOperands{kA, kB};
constexpr u32 kSourceMask = Source::kRows - 1, kDstMask = Dst::kRows - 1;

// Counters wrap, which is how kernels step backwards.
void set_counter(u32& row, u32& mark, u32 value, u32 mask) { row = mark = value & mask; }

void step_counter(u32& row, u32& mark, u32 step, bool from_mark, u32 mask) {
    row = ((from_mark ? mark : row) + step) & mask;
    if (from_mark) mark = row;
}

void step_source(u32& row, u32& mark, u32 step) {
    step_counter(row, mark, step, bit(step, 6), kSourceMask);
    if (bit(step, 7)) row = mark = 0;
}

template <Arch kArch>
u32 modifier_of(const Backend& backend, u32 thread, u32 word) {
    const u32 opcode = word >> 24;
    const bool is_vector = opcode >= vector::kSfpload, pools = opcode == kGmpool || opcode == kGapool;
    if (kArch == Arch::kBlackhole) return field(word, is_vector ? 13 : pools ? 15 : 14, 3);
    const u32 is_upper = backend.rwcs[thread].bias | kUsesUpperModifiers.in(backend.config.threads[thread]);
    return field(word, is_vector ? 14 : 15, 2) + (is_upper != 0 ? 4 : 0);
}

// RWCs.md. Nearly every instruction comes here, so it is compiled for each chip.
template <Arch kArch>
void apply_modifier(Backend& backend, u32 thread, u32 word, bool steps_phase) {
    RowCounters& at = backend.rwcs[thread];
    const auto& words = backend.config.threads[thread];
    const u32 modifier = modifier_of<kArch>(backend, thread, word);
    const u32 sources = words[kSourceSteps[kArch] + modifier * kSourceStepsSpacing[kArch]];
    const u32 dst = words[kDstSteps[kArch] + modifier];
    step_source(at.a, at.a_mark, sources);
    step_source(at.b, at.b_mark, sources >> 8);
    if (bit(dst, 11)) {
        at.dst = at.dst_mark = 0;
    } else if (bit(dst, 12)) {
        set_counter(at.dst, at.dst_mark, at.dst + dst, kDstMask);
    } else {
        step_counter(at.dst, at.dst_mark, dst, bit(dst, 10), kDstMask);
    }
    if (steps_phase) at.phase = bit(dst, 15) ? 0 : (at.phase + field(dst, 13, 2)) & 3;
    if (kArch == Arch::kWormhole) {
        const u32 bias = words[kBiasSteps + modifier];
        at.bias = bit(bias, 4) ? 0 : at.bias ^ (field(bias, 0, 2) != 0 ? 1 : 0);
    }
}

void step_counters(const Instruction& op) { apply_address_modifier(op.backend, op.thread, op.word, true); }

void flip_banks(const Instruction& op) {
    for (const Operand operand : kOperands) {
        if (!bit(op.word, 22 + operand)) continue;
        if (kKeepsBank[operand][op.backend.arch()].in(op.backend.config.threads[op.thread]) == 0)
            op.bank(operand).is_valid = false;
        op.backend.sources[operand].matrix_bank ^= 1;
    }
}

void compute(const Instruction& op, Arithmetic::Kind kind, const Source::Row* b, const Block& block) {
    const Arithmetic work{
        .kind = kind,
        .a = op.rows(kA, kind == Arithmetic::kDot ? 16 : 8),
        .b = b,
        .block = block,
        .style_a = op.style(kA),
        .style_b = op.style(kB),
        .phase = op.phase(),
        .flushes_b = op.flushes(),
        .adds_to_dst = kind != Arithmetic::kAdd || bit(op.word, 21),
        .is_wormhole = op.backend.is_wormhole(),
        .random_rows = op.is_stochastic() ? &op.backend.matrix.random_rows : nullptr,
    };
    if (op.is_integer()) {
        compute_integers(work);
    } else {
        compute_floats(work);
    }
}

// One row of SrcB gives every other row of Dst. Other rows are flagged as valid than those that are written.
void dot_one_row(const Instruction& op) {
    const u32 first = op.dst_row() % 8;
    if (first > 1) stop(Blame::kLimit, "MVMUL of one row of SrcB into the middle of a block of Dst");
    std::array<Source::Row, 4> b;
    b.fill(*op.rows(kB, 1));
    const Block whole = op.block(8, op.is_wide());
    Block block = whole;
    block.count = b.size();
    for (u32 row = 0; row < block.count; ++row) block.rows[row] = whole.rows[first + 2 * row];

    auto& is_valid = op.backend.dst.is_valid;
    const bool second_was_valid = is_valid[block.rows[1]];
    compute(op, Arithmetic::kDot, b.data(), block);
    is_valid[block.rows[1]] = second_was_valid;
    for (u32 row = 4; row < whole.count; ++row) is_valid[whole.rows[row]] = true;
}

void element_wise(const Instruction& op, Arithmetic::Kind kind, u32 sign) {
    const bool spreads_column = bit(op.word, 19), spreads_row = bit(op.word, 20);
    const Source::Row* b = op.rows(kB, spreads_row ? 1 : 8);
    alignas(64) std::array<Source::Row, 8> spread;
    if (spreads_column || spreads_row || sign != 0) {
        for (u32 row = 0; row < spread.size(); ++row) {
            const Source::Row& from = b[spreads_row ? 0 : row];
            store_vector(&spread[row],
                         (spreads_column ? U32x16{} + from[0] : load_vector<U32x16>(&from)) ^ sign);
        }
        b = spread.data();
    }
    compute(op, kind, b, op.block(8, op.is_wide()));
}

// Only flags are set. The bits stay, and show again once any part of their row is written.
void clear_dst(const Instruction& op) {
    enum Mode : u8 { kRow, kFace, kHalf, kAll };
    const bool is_wormhole = op.backend.is_wormhole();
    const u32 mode = field(op.word, 19, is_wormhole ? 2 : 3);
    if (mode > kAll) stop(Blame::kUndefined, "ZEROACC in mode %u", mode);
    if (is_wormhole && mode != kRow && bit(op.word, 18)) stop(Blame::kUndefined, "ZEROACC with Revert");
    const bool is_wide = !is_wormhole ? bit(op.word, 18) : mode == kRow ? op.is_wide() : bit(op.word, 21);
    const bool restores = !is_wormhole && bit(op.word, 17);
    auto& is_valid = op.backend.dst.is_valid;
    const DstRows places(op.backend.config);
    if (mode == kAll) return is_valid.fill(restores);
    if (mode == kHalf) {
        std::fill_n(&is_valid[bit(op.word, 0) ? Dst::kRows / 2 : 0], Dst::kRows / 2, restores);
        return;
    }
    if (mode == kRow) {
        is_valid[places.unswizzled(op.dst_row(), is_wide)] = restores;
    } else {
        const u32 faces = is_wide ? 32 : 64;
        // Blackhole adds the face's number as if it were a row's.
        const bool in_upper_half = !is_wormhole && op.dst_row() >= faces / 2 * Source::kFaceRows;
        const u32 face =
            field(op.word, 0, 8) + (in_upper_half && !places.clears_absolute_faces() ? faces / 2 : 0);
        // The LLK names a face past the end when it only wants the counters stepped.
        for (u32 row = 0; row < Source::kFaceRows && face < faces; ++row) {
            is_valid[places.unswizzled(face * Source::kFaceRows + row, is_wide)] = restores;
        }
    }
    step_counters(op);
}

void clear_sources(const Instruction& op) {
    for (const Operand operand : kOperands) {
        if (!bit(op.word, operand)) continue;
        Source& source = op.backend.sources[operand];
        const u32 value = operand == kA && bit(op.word, 4) ? Source::kLowest : 0;
        const u32 bank = bit(op.word, 3) ? source.matrix_bank : source.unpacker_bank;
        source.banks[bank].fill(value);
        if (bit(op.word, 2)) source.banks[bank ^ 1].fill(value);
    }
}

void give_to_unpackers(const Instruction& op) {
    const bool resets = bit(op.word, 0), stays = bit(op.word, 1);
    for (const Operand operand : kOperands) {
        Source& source = op.backend.sources[operand];
        if (resets) {
            source.matrix_bank = source.unpacker_bank = 0;
            for (Source::Bank& bank : source.banks) {
                bank.is_valid = false;
                bank.format = 0;
            }
        } else if (bit(op.word, 22 + operand)) {
            op.bank(operand).is_valid = false;
            if (!stays) source.matrix_bank ^= 1;
        }
    }
}

void give_to_matrix(const Instruction& op) {
    for (const Operand operand : kOperands) {
        if (!bit(op.word, operand)) continue;
        op.backend.sources[operand].hand_to_matrix();
        op.backend.unpackers[operand].first_rows[op.thread] =
            kFirstFace[operand][op.backend.arch()].in(op.backend.config.threads[op.thread]) *
            Source::kFaceRows;
    }
}

void set_counters(const Instruction& op) {
    RowCounters& at = op.at;
    const u32 word = op.word, a = field(word, 6, 4), b = field(word, 10, 4), dst = field(word, 14, 4);
    if (bit(word, 0)) set_counter(at.a, at.a_mark, a + (bit(word, 18) ? at.a_mark : 0), kSourceMask);
    if (bit(word, 1)) set_counter(at.b, at.b_mark, b + (bit(word, 19) ? at.b_mark : 0), kSourceMask);
    if (bit(word, 2) || bit(word, 21)) {
        const u32 base = bit(word, 21) ? at.dst : bit(word, 20) ? at.dst_mark : 0;
        set_counter(at.dst, at.dst_mark, base + dst, kDstMask);
    }
    if (bit(word, 3)) at.phase = 0;
    if (bit(word, 4) && !op.backend.is_wormhole()) at.sp = field(word, 6, 10);
}

void add_to_counters(const Instruction& op) {
    RowCounters& at = op.at;
    step_counter(at.a, at.a_mark, field(op.word, 6, 4), bit(op.word, 18), kSourceMask);
    step_counter(at.b, at.b_mark, field(op.word, 10, 4), bit(op.word, 19), kSourceMask);
    step_counter(at.dst, at.dst_mark, field(op.word, 14, 4), bit(op.word, 20), kDstMask);
}

void calculate(const Instruction& op, u32 opcode) {
    switch (opcode) {
        case kElwmul: return element_wise(op, Arithmetic::kMultiply, 0);
        case kElwadd: return element_wise(op, Arithmetic::kAdd, 0);
        case kElwsub: return element_wise(op, Arithmetic::kAdd, kSign);
        case kGmpool: return pool_maximum(op);
        default: break;
    }
    if (opcode == kGapool && bit(op.word, 14)) stop(Blame::kLimit, "GAPOOL with indices");
    if (opcode == kMvmul && bit(op.word, 19)) return dot_one_row(op);
    compute(op, Arithmetic::kDot, op.rows(kB, 8), op.block(opcode == kGapool ? 4 : 8, op.is_wide()));
}

void execute(const Instruction& op) {
    switch (const u32 opcode = op.word >> 24) {
        case kMvmul:
        case kDotpv:
        case kElwmul:
        case kElwadd:
        case kElwsub:
        case kGmpool:
        case kGapool:
            calculate(op, opcode);
            flip_banks(op);
            return step_counters(op);
        case kMova2d:
        case kMovdbga2d: move_a_to_dst(op); return step_counters(op);
        case kMovb2d:
        case kMovdbgb2d: move_b_to_dst(op); return step_counters(op);
        case kMovd2a: move_from_dst(op, kA); return step_counters(op);
        case kMovd2b: move_from_dst(op, kB); return step_counters(op);
        case kMovb2a: move_b_to_a(op); return step_counters(op);
        case kShiftxb: shift_b(op); return step_counters(op);
        case kTrnspsrcb: return transpose_b(op);
        case kZeroacc: return clear_dst(op);
        case kZerosrc: return clear_sources(op);
        case kCleardvalid: return give_to_unpackers(op);
        case kSetdvalid: return give_to_matrix(op);
        case kSetrwc: set_counters(op); return flip_banks(op);
        case kIncrwc: return add_to_counters(op);
        case kGatesrcrst:          // it empties a cache, which here is never stale
        case kClrexphist: return;  // no instruction that is modelled reads the packer's histogram
        default: refuse(opcode);
    }
}

}  // namespace
}  // namespace matrix

void execute_matrix(Backend& backend, u32 thread, u32 word) { matrix::execute({backend, thread, word}); }

u32 address_modifier_of(const Backend& backend, u32 thread, u32 word) {
    return backend.is_wormhole() ? matrix::modifier_of<Arch::kWormhole>(backend, thread, word)
                                 : matrix::modifier_of<Arch::kBlackhole>(backend, thread, word);
}

void apply_address_modifier(Backend& backend, u32 thread, u32 word, bool steps_phase) {
    backend.is_wormhole() ? matrix::apply_modifier<Arch::kWormhole>(backend, thread, word, steps_phase)
                          : matrix::apply_modifier<Arch::kBlackhole>(backend, thread, word, steps_phase);
}

}  // namespace sim

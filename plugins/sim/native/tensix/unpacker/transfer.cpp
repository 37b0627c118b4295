// Brings values from L1 to SrcA, SrcB or Dst, a face at a time, and touches no other byte.
#include <algorithm>

#include "base/simd.hpp"
#include "tensix/backend.hpp"
#include "tensix/dst.hpp"

namespace sim {
namespace unpacker {
namespace {

constexpr u32 kFaceValues = Source::kFaceRows * kColumns;

u32 rows_for(u32 values) { return (values + kColumns - 1) / kColumns; }

// The bytes of some values, from the first one's on.
struct Run {
    const u8* data;
    const u8* exponents;  // null if it reads none
    u32 count;
};

// A value of fewer than eight bits goes to the top of a byte. The first is in a byte's low bits.
u32 value_at(const Unpack& unpack, const Run& run, u32 index) {
    const u32 first_bit = unpack.skipped_bits + index * unpack.value_bits;
    const u8* at = run.data + first_bit / 8;
    if (unpack.value_bits >= 16) return unpack.value_bits == 32 ? load<u32>(at) : load<u16>(at);
    const u32 exponent = run.exponents != nullptr
                             ? run.exponents[(unpack.skipped_in_group + index) / kColumns]
                             : unpack.forced_exponent;
    return exponent << 8 | field(*at, first_bit % 8, unpack.value_bits) << (8 - unpack.value_bits);
}

SIM_INLINE U32x16 row_at(const u8* at, u32 value_bits) {
    if (value_bits == 32) return load_vector<U32x16>(at);
    if (value_bits == 16) return converted<U32x16>(load_vector<U16x16>(at));
    if (value_bits == 8) return converted<U32x16>(load_vector<U8x16>(at));
    if (value_bits == 2) return ((U32x16{} + load<u32>(at)) >> kLaneNumbers * 2 & 3) << 6;
    const U32x16 words = kLaneNumbers < 8 ? U32x16{} + load<u32>(at) : U32x16{} + load<u32>(at + 4);
    return (words >> kLaneNumbers % 8 * 4 & 15) << 4;
}

// Gives whole rows, as `convert` takes them. The last is padded with zeros.
SIM_INLINE void widen(const Unpack& unpack, Run run, u32* values) {
    const u32 bits = unpack.value_bits, forced_exponent = unpack.forced_exponent;
    const bool rows_are_groups = bits >= 16 || unpack.skipped_in_group == 0;
    const u32 whole_rows = rows_are_groups ? run.count / kColumns : 0;
#pragma GCC unroll 1
    for (u32 row = 0; row < whole_rows; ++row) {
        const u32 exponent = run.exponents != nullptr ? run.exponents[row] : forced_exponent;
        store_vector(values + row * kColumns,
                     row_at(run.data + row * kColumns * bits / 8, bits) | exponent << 8);
    }
#pragma GCC unroll 1
    for (u32 index = whole_rows * kColumns; index < rows_for(run.count) * kColumns; ++index) {
        values[index] = index < run.count ? value_at(unpack, run, index) : 0;
    }
}

void write_source(Source::Bank& bank, const Unpack& unpack, u32 first_row, const u32* values, u32 count) {
    for (u32 done = 0; done < count; done += kColumns) {
        const u32 row = (first_row + done / kColumns) % Source::kRows,
                  columns = std::min(count - done, kColumns);
        if (!unpack.transposes) {
            std::copy_n(values + done, columns, bank.rows[row].begin());
            continue;
        }
        Source::Row* face = &bank.rows[row - row % Source::kFaceRows];
        for (u32 column = 0; column < columns; ++column) {
            face[column][row % Source::kFaceRows] = values[done + column];
        }
    }
}

void write_dst(Backend& backend, const Unpack& unpack, u32 first_row, const u32* values, u32 count) {
    const DstRows places(backend.config);
    for (u32 done = 0; done < count; done += kColumns) {
        const u32 row = places.of(first_row + done / kColumns, unpack.is_wide);
        const auto write = [&](u32 half_row, u32 shift) {
            const auto halves = converted<U16x16>(load_vector<U32x16>(values + done) >> shift);
            std::memcpy(&backend.dst.bits[half_row], &halves, std::min(count - done, kColumns) * sizeof(u16));
        };
        write(row, unpack.is_wide ? 16 : 0);
        if (unpack.is_wide) write(row + DstRows::kLowHalf, 0);
        backend.dst.is_valid[row] = true;
    }
}

void write_zeros(Backend& backend, const Unpack& unpack, Source::Bank& bank, u32 row) {
    constexpr Source::Row kZeros{};
    for (u32 done = 0; done < unpack.count; done += kColumns, ++row) {
        const u32 count = std::min(kColumns, unpack.count - done);
        unpack.to_dst ? write_dst(backend, unpack, row, kZeros.data(), count)
                      : write_source(bank, unpack, row, kZeros.data(), count);
    }
}

void transfer(Backend& backend, const Unpack& unpack, Source::Bank& bank) {
    u32 row = unpack.row;
    if (unpack.unpacker == 1) {
        row += backend.unpackers[1].first_rows[unpack.thread];
        if (row + rows_for(unpack.count) > Source::kRows) {
            stop(Blame::kUndefined, "UNPACR with rows past the end of SrcB");
        }
    }
    if (unpack.count == 0) return;
    if (unpack.writes_zeros) return write_zeros(backend, unpack, bank, row);

    Bus& bus = *backend.bus;
    const u32 bits = unpack.value_bits;
    const u8* data = unpack.tilizes
                         ? nullptr
                         : bus.read(unpack.address, (unpack.skipped_bits + unpack.count * bits + 7) / 8);
    const u8* exponents = unpack.reads_exponents ? bus.read(unpack.exponent_address,
                                                            rows_for(unpack.skipped_in_group + unpack.count))
                                                 : nullptr;
    // When it tilizes, each row of the source is a piece.
    const u32 piece = !unpack.tilizes                      ? kFaceValues
                      : bits == 8 || backend.is_wormhole() ? kColumns
                                                           : 2 * kColumns;
    for (u32 done = 0; done < unpack.count; done += piece, row += piece / kColumns) {
        const u32 count = std::min(piece, unpack.count - done), rows = rows_for(count);
        const Run run{unpack.tilizes
                          ? bus.read(unpack.address + done / piece * unpack.row_stride, count * bits / 8)
                          : data + done * bits / 8,
                      exponents != nullptr ? exponents + done / kColumns : nullptr, count};
        alignas(64) std::array<u32, kFaceValues> values;
        vectorised<widen>(unpack, run, values.data());

        const bool lies_as_read = !unpack.to_dst && !unpack.transposes && count % kColumns == 0 &&
                                  row % Source::kRows + rows <= Source::kRows;
        u32* result = lies_as_read ? reinterpret_cast<u32*>(&bank.rows[row % Source::kRows]) : values.data();
        convert(unpack.conversion, values.data(), rows, result);
        if (unpack.to_dst) {
            write_dst(backend, unpack, row, result, count);
        } else if (!lies_as_read) {
            write_source(bank, unpack, row, result, count);
        }
    }
}

}  // namespace
}  // namespace unpacker

bool has_bank(const Backend& backend, const Unpack& unpack) {
    const Source& source = backend.sources[unpack.unpacker];
    return !(unpack.needs_own_bank && !source.unpacker_has_bank()) &&
           !(unpack.needs_other_bank && source.banks[source.unpacker_bank ^ 1].is_valid) &&
           !(unpack.needs_matrix_bank && source.matrix_has_bank());
}

void move_data(Backend& backend, const Unpack& unpack) {
    Source& source = backend.sources[unpack.unpacker];
    if (unpack.is_transfer) return unpacker::transfer(backend, unpack, source.banks[source.unpacker_bank]);
    if (unpack.hands_over && !source.unpacker_has_bank()) {
        stop(Blame::kUndefined, "UNPACR_NOP with a bank that the matrix unit already has");
    }
    if (unpack.fills) source.banks[source.unpacker_bank].fill(unpack.fill);
    if (unpack.needs_other_bank) source.banks[source.unpacker_bank ^ 1].fill(unpack.fill);
}

void finish_unpack(Backend& backend, const Unpack& unpack) {
    Source& source = backend.sources[unpack.unpacker];
    u32& first_row = backend.unpackers[unpack.unpacker].first_rows[unpack.thread];
    if (unpack.hands_over) {
        source.banks[source.unpacker_bank].format = unpack.format;
        source.hand_to_matrix();
        if (unpack.rewinds) first_row = unpack.first_row_base;
    } else if (unpack.advances_face) {
        first_row = (first_row + Source::kFaceRows + unpack.first_row_base) % Source::kRows;
    }
}

}  // namespace sim

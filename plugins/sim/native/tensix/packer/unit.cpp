// PACR: what it reads of Dst, and where in L1 a tile starts (PACR.md, and the address generators).
// Blackhole has one packer, which reads up to four rows. Wormhole has four, and each reads a run of values.
#include <algorithm>
#include <bit>

#include "base/stop.hpp"
#include "tensix/backend.hpp"
#include "tensix/dst.hpp"
#include "tensix/packer/stages.hpp"

namespace sim {
namespace packer {
namespace {

using Channel = AddressCounters::Channel;
using enum AddressCounters::Axis;

enum Opcode : u8 { kPacr = 0x41, kPacrSetreg = 0x4A, kTbufcmd };

constexpr u32 kLast = 1, kFlush = 1 << 1, kZeroWrite = 1 << 12;
// Blackhole's.
constexpr u32 kStrided = 1 << 17, kContexts = 3 << 2 | 3 << 21, kOtherCounters = 1 << 7 | 3 << 13,
              kPadding = 7 << 18;

constexpr ByArch<u32> kAddressModifiers{37, 31};  // the first of a thread's four

// Blackhole drops the upper bits of a larger output offset, as the LLK's fast untilize notes.
constexpr u32 kOffsetLimit = 256 << 10;

// In bytes, but in lines for Wormhole's output.
u32 offset_of(const Strides& strides, const Channel& channel) {
    const auto& at = channel.at;
    return strides.base + at[kY] * strides.y + (at[kZ] & 0xFF) * strides.z + (at[kW] & 0xFF) * strides.w;
}

// `y` has a step of four bits, "from the mark" and "clear". `z` has a step of one bit, and "clear".
void step(Channel& channel, u32 y, u32 z) {
    constexpr u32 kMask = AddressCounters::kMasks[kY];
    if (bit(y, 5)) {
        channel.at[kY] = channel.mark[kY] = 0;
    } else if (bit(y, 4)) {
        channel.at[kY] = channel.mark[kY] = (channel.mark[kY] + (y & 15)) & kMask;
    } else {
        channel.at[kY] = (channel.at[kY] + (y & 15)) & kMask;
    }
    if (bit(z, 1)) {
        channel.at[kZ] = channel.mark[kZ] = 0;
    } else {
        channel.at[kZ] = (channel.at[kZ] + (z & 1)) & 0xFF;
    }
}

void read_row(const Dst& dst, u32 row, bool is_wide, u32* __restrict values) {
    if (!dst.is_valid[row]) {
        std::fill_n(values, kColumns, 0);
    } else if (is_wide) {
        const auto &high = dst.bits[row], &low = dst.bits[row + DstRows::kLowHalf];
        for (u32 i = 0; i < kColumns; ++i) values[i] = u32{high[i]} << 16 | low[i];
    } else {
        for (u32 i = 0; i < kColumns; ++i) values[i] = u32{dst.bits[row][i]} << 16;
    }
}

void mask_edges(const Settings& settings, u32 row_in_face, u32* row) {
    for (u32 i = 0; i < kColumns; ++i)
        row[i] = bit(settings.kept[row_in_face % 16], i) ? row[i] : settings.filler;
}

// Returns what the tile has had so far. If the instruction stops, so does its tile.
u32 start(Packer& packer) {
    packer.tile.is_open = false;
    return packer.tile.bytes_written;
}

void finish(Backend& backend, Packer& packer, u32 thread, u32 word, u32 written_before, Packed& packed) {
    if (word & (kLast | kFlush)) {
        close(backend, packer, thread);
    } else {
        packer.tile.is_open = true;
    }
    packed.bytes_written = std::max(packed.bytes_written, packer.tile.bytes_written - written_before);
    packed.read_32_bits = packer.settings.how.reads_32_bits;
    packed.accumulated = packer.settings.accumulates;
}

// As Blackhole reads them. Returns the first.
u32 read_rows(const Backend& backend, Packer& packer, u32 word, u32 interfaces, const Channel& source,
              Values& values) {
    const Settings& settings = packer.settings;
    const DstRows rows(backend.config);
    const bool is_wide = settings.how.reads_32_bits;
    const u32 offset = offset_of(settings.source, source),
              row_bytes = kColumns * size_of(settings.how.middle);
    if (offset % row_bytes != 0) stop(Blame::kLimit, "PACR with a source address inside a row of Dst");
    if ((word & kStrided) && !(rows.remaps() && (rows.swizzles() || !is_wide))) {
        stop(Blame::kLimit,
             "PACR with strided reads before Dst is remapped; call pack_untilize_dest_init before the math");
    }
    const u32 first = (settings.first_row + offset / row_bytes) % Dst::kRows,
              spacing = word & kStrided ? 4 : 0;
    if (interfaces << (first >> spacing & 3) > 15) {
        stop(Blame::kUndefined, "PACR with rows from %u on, which leave their group of four", first);
    }

    u32& place = packer.tile.row_in_face;
    u32* row = values.data();
    for (u32 interface = 0; interface < kInterfaces; ++interface) {
        if (!bit(interfaces, interface)) continue;
        read_row(backend.dst, rows.of(first + (interface << spacing), is_wide), is_wide, row);
        if (settings.masks_edges) mask_edges(settings, place, row);
        row += kColumns;
        place = (place + 1) % 256;
    }
    if (place == settings.rows_per_face) place = 0;
    return first;
}

void pack_on_blackhole(Backend& backend, u32 thread, u32 word, Packed& packed) {
    if (word & kContexts) stop(Blame::kLimit, "PACR with a configuration context other than 0");
    if (word & kOtherCounters) stop(Blame::kLimit, "PACR with another thread's address counters");
    if (word & kPadding) stop(Blame::kLimit, "PACR with rows padded with zeros");
    if (word & kFlush) stop(Blame::kLimit, "PACR with Flush, which can hang Blackhole's packer");
    Packer& packer = backend.packer.packers[0];
    const Settings& settings = read_settings(packer, 0, Arch::kBlackhole, backend.config.of(thread));
    const auto& [source, target] = backend.adcs[thread][Backend::kPacker].channels;
    if (!packer.tile.is_open) {
        const u32 offset = offset_of(settings.target, target);
        if (offset >= kOffsetLimit) stop(Blame::kLimit, "PACR with an output offset of 256 KiB or more");
        open(packer, target_line(backend, thread, 0) + offset / kLine);
    }
    const u32 written_before = start(packer);

    const u32 selected = field(word, 8, 4), interfaces = selected != 0 ? selected : 15;
    const u32 width = target.at[kX] + 1, rows = std::popcount(interfaces);
    const bool writes_zeros = (word & kZeroWrite) != 0;
    if (source.at[kX] != 0) stop(Blame::kLimit, "PACR with rows that start at column %u", source.at[kX]);
    if (writes_zeros && selected == 0 && width % kColumns == 0) {
        for (u32 left = width / kColumns; left > 0; --left) {
            Values zeros{};
            write_values(backend, packer, zeros, kColumns);
        }
    } else {
        if (width > kColumns || (width < kColumns && block_bits(settings.how.output) != 0)) {
            stop(Blame::kLimit, "PACR with rows of %u values to %s", width, name_of(settings.how.output));
        }
        if (writes_zeros && selected == 0) stop(Blame::kLimit, "PACR with ZeroWrite of %u values", width);
        alignas(64) Values values{};
        if (!writes_zeros) packed.first_row = read_rows(backend, packer, word, interfaces, source, values);
        for (u32 row = 1; row < rows && width < kColumns; ++row) {
            std::memmove(&values[row * width], &values[row * kColumns], width * sizeof(u32));
        }
        write_values(backend, packer, values, rows * width);
    }
    packed.reads = 1;
    finish(backend, packer, thread, word, written_before, packed);
}

// From any place in Dst on, as Wormhole reads them. Edge masks go by how many the tile has had.
void read_run(const Backend& backend, Packer& packer, u32 place, u32 count, Values& values) {
    const Settings& settings = packer.settings;
    Tile& tile = packer.tile;
    const bool is_wide = settings.how.reads_32_bits;
    for (u32 done = 0; done < count;) {
        const u32 column = (place + done) % kColumns;
        const u32 taken = std::min(count - done, kColumns - std::max(column, tile.in_row));
        std::array<u32, kColumns> row;
        read_row(backend.dst, DstRows(backend.config).of((place + done) / kColumns, is_wide), is_wide,
                 row.data());
        if (settings.masks_edges) mask_edges(settings, tile.row_in_face, row.data());
        std::copy_n(&row[column], taken, &values[done]);
        done += taken;
        tile.in_row = (tile.in_row + taken) % kColumns;
        if (tile.in_row == 0 && ++tile.row_in_face == settings.rows_per_face) tile.row_in_face = 0;
    }
}

// One packer's part of a PACR.
void pack_run(Backend& backend, u32 thread, u32 word, u32 index, Packed& packed) {
    Packer& packer = backend.packer.packers[index];
    if (word & kFlush) {
        if (packer.tile.is_open) finish(backend, packer, thread, word, start(packer), packed);
        return;
    }
    const Settings& settings = read_settings(packer, index, Arch::kWormhole, backend.config.of(thread));
    const auto& [source, target] = backend.adcs[thread][Backend::kPacker].channels;
    if (!packer.tile.is_open) {
        // The first packer's address can say that the others count from it.
        const u32 first = target_line(backend, thread, 0), base = index != 0 && bit(first, 31) ? first : 0;
        open(packer,
             base + target_line(backend, thread, index) + (offset_of(settings.target, target) & ~15U));
    }
    const u32 written_before = start(packer);

    const u32 x = source.at[kX], count = target.at[kX] + 1 - x;
    if (count > Dst::kRows * kColumns) stop(Blame::kUndefined, "PACR with X from %u to %u", x, target.at[kX]);
    if (count % kColumns != 0 && block_bits(settings.how.output) != 0) {
        stop(Blame::kLimit, "PACR with rows of %u values to %s", count, name_of(settings.how.output));
    }
    // Only X reaches within 16 bytes.
    const u32 size = size_of(settings.how.middle), in_line = kLine / size;
    const u32 offset = offset_of(settings.source, source) + x * settings.source.x;
    const u32 place = offset / kLine * in_line + x % in_line + settings.first_row * kColumns;
    const bool reads = (word & kZeroWrite) == 0 && count != 0;
    if (reads && !packed.first_row) packed.first_row = place / kColumns % Dst::kRows;
    for (u32 done = 0; done < count; done += Values{}.size()) {
        const u32 taken = std::min<u32>(count - done, Values{}.size());
        alignas(64) Values values{};
        if (reads) read_run(backend, packer, place + done, taken, values);
        write_values(backend, packer, values, taken);
    }
    packed.reads = (count + kColumns - 1) / kColumns;
    finish(backend, packer, thread, word, written_before, packed);
}

void pack_on_wormhole(Backend& backend, u32 thread, u32 word, Packed& packed) {
    constexpr u32 kDefinedChoices = 1 << 1 | 1 << 2 | 1 << 4 | 1 << 8 | 1 << 3 | 1 << 12 | 1 << 15;
    const u32 chosen = std::max(field(word, 8, 4), 1U);
    if (!bit(kDefinedChoices, chosen)) stop(Blame::kUndefined, "PACR with the packers %#x", chosen);
    if (bit(word, 7)) stop(Blame::kLimit, "PACR with another thread's address counters");
    for (u32 index = 0; index < kPackers.wormhole; ++index) {
        if (!bit(chosen, index)) continue;
        backend.packer.latest = index;
        pack_run(backend, thread, word, index, packed);
    }
}

}  // namespace
}  // namespace packer

Packed execute_packer(Backend& backend, u32 thread, u32 word) {
    using namespace packer;
    if (word >> 24 == kPacrSetreg) stop(Blame::kLimit, "the PACR_SETREG instruction");
    if (word >> 24 == kTbufcmd) stop(Blame::kUndefined, "the TBUFCMD instruction");
    if (word >> 24 != kPacr) stop(Blame::kSimulator, "the packer was given instruction 0x%08x", word);
    Packed packed;
    backend.is_wormhole() ? pack_on_wormhole(backend, thread, word, packed)
                          : pack_on_blackhole(backend, thread, word, packed);

    auto& [source, target] = backend.adcs[thread][Backend::kPacker].channels;
    const u32 modifier =
        backend.config.threads[thread][kAddressModifiers[backend.arch()] + field(word, 15, 2)];
    step(source, modifier, modifier >> 12);
    step(target, modifier >> 6, modifier >> 14);
    return packed;
}

}  // namespace sim

// PACR: which rows of Dst it reads, and where in L1 it puts them (PACR.md, and the address generators).
#include <algorithm>
#include <bit>
#include <utility>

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

constexpr u32 kLast = 1, kFlush = 1 << 1, kZeroWrite = 1 << 12, kStrided = 1 << 17;
constexpr u32 kContexts = 3 << 2 | 3 << 21, kOtherCounters = 1 << 7 | 3 << 13, kPadding = 7 << 18;

constexpr u32 kTargetLine = 69;        // a word of the configuration
constexpr u32 kAddressModifiers = 37;  // the first of a thread's four

constexpr u32 kAddressSpace = 2 << 20;
// Silicon drops the upper bits of a larger output offset, as the LLK's fast untilize notes.
constexpr u32 kOffsetLimit = 256 << 10;

void check(u32 word) {
    if (word >> 24 == kPacrSetreg) stop(Blame::kLimit, "the PACR_SETREG instruction");
    if (word >> 24 == kTbufcmd) stop(Blame::kUndefined, "the TBUFCMD instruction");
    if (word >> 24 != kPacr) stop(Blame::kSimulator, "the packer was given instruction 0x%08x", word);
    if (word & kContexts) stop(Blame::kLimit, "PACR with a configuration context other than 0");
    if (word & kOtherCounters) stop(Blame::kLimit, "PACR with another thread's address counters");
    if (word & kPadding) stop(Blame::kLimit, "PACR with rows padded with zeros");
    if (word & kFlush) stop(Blame::kLimit, "PACR with Flush, which can hang Blackhole's packer");
}

// In bytes.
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

void open(Tile& tile, const Settings& settings, u32 line, const Channel& target) {
    const u32 offset = offset_of(settings.target, target);
    if (offset >= kOffsetLimit) stop(Blame::kLimit, "PACR with an output offset of 256 KiB or more");
    const u32 address = (line + offset / kLine) * kLine + settings.header_bytes;
    tile.exponents.address = address % kAddressSpace;
    tile.values.address = (address + settings.exponent_bytes) % kAddressSpace;
    tile.exponents.size = tile.values.size = tile.row_in_face = tile.bytes_written = 0;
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

void read_rows(Backend& backend, const Settings& settings, u32 word, u32 interfaces, const Channel& source,
               Values& values) {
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

    backend.packer.first_row = first;
    u32& place = backend.packer.tile.row_in_face;
    u32* row = values.data();
    for (u32 interface = 0; interface < kInterfaces; ++interface) {
        if (!bit(interfaces, interface)) continue;
        read_row(backend.dst, rows.of(first + (interface << spacing), is_wide), is_wide, row);
        if (settings.masks_edges) {
            for (u32 i = 0; i < kColumns; ++i)
                row[i] = bit(settings.kept[place % 16], i) ? row[i] : settings.filler;
        }
        row += kColumns;
        place = (place + 1) % 256;
    }
    if (place == settings.rows_per_face) place = 0;
}

template <class T>
void append(Stream& stream, const u32* __restrict values, u32 count) {
    u8* __restrict end = &stream.bytes[stream.size];
    for (std::size_t i = 0; i < count; ++i) store(end + i * sizeof(T), T(values[i]));
    stream.size += count * sizeof(T);
}

// Writes the stream's whole lines. The last is filled up with zeros.
u32 send(Bus& bus, const Settings& settings, Stream& stream, bool is_last) {
    while (is_last && stream.size % kLine != 0) stream.bytes[stream.size++] = 0;
    const u32 size = stream.size / kLine * kLine;
    if (size == 0) return 0;
    u8* bytes = stream.bytes.data();
    stream.size -= size;
    if (settings.accumulates) accumulate(settings.how, bus.read(stream.address, size), bytes, size);
    std::memcpy(bus.write(stream.address, size), bytes, size);
    std::memcpy(bytes, bytes + size, kLine);
    stream.address += size;
    return size;
}

// The first `width` values of each row.
u32 write_rows(Backend& backend, const Settings& settings, Values& values, u32 rows, u32 width,
               bool is_last) {
    const Conversion& how = settings.how;
    Tile& tile = backend.packer.tile;
    Noise& noise = backend.packer.noise;
    convert(how, noise, values);
    if (const u32 bits = block_bits(how.output); bits != 0) {
        for (u32 row = 0; row < rows; ++row) {
            tile.exponents.bytes[tile.exponents.size++] =
                share_exponent(how, noise, &values[row * kColumns], &tile.values.bytes[tile.values.size]);
            tile.values.size += kColumns * bits / 8;
        }
        const u32 exponent_bytes = send(*backend.bus, settings, tile.exponents, is_last);
        return exponent_bytes + send(*backend.bus, settings, tile.values, is_last);
    }
    const u32 size = size_of(how.output);
    const auto append_values = size == 4 ? append<u32> : size == 2 ? append<u16> : append<u8>;
    if (width == kColumns) {
        append_values(tile.values, values.data(), rows * kColumns);
    } else {
        for (u32 row = 0; row < rows; ++row) append_values(tile.values, &values[row * kColumns], width);
    }
    return send(*backend.bus, settings, tile.values, is_last);
}

u32 pack(Backend& backend, const Settings& settings, u32 word, const Channel& source, u32 width) {
    const u32 selected = field(word, 8, 4), interfaces = selected != 0 ? selected : 15;
    const bool is_last = (word & kLast) != 0, writes_zeros = (word & kZeroWrite) != 0;
    if (source.at[kX] != 0) stop(Blame::kLimit, "PACR with rows that start at column %u", source.at[kX]);
    if (writes_zeros && selected == 0 && width % kColumns == 0) {
        u32 written = 0;
        for (u32 left = width / kColumns; left > 0; --left) {
            Values zeros{};
            written += write_rows(backend, settings, zeros, 1, kColumns, is_last && left == 1);
        }
        return written;
    }
    if (width > kColumns || (width < kColumns && block_bits(settings.how.output) != 0)) {
        stop(Blame::kLimit, "PACR with rows of %u values to %s", width, name_of(settings.how.output));
    }
    if (writes_zeros && selected == 0) stop(Blame::kLimit, "PACR with ZeroWrite of %u values", width);
    alignas(64) Values values{};
    if (!writes_zeros) read_rows(backend, settings, word, interfaces, source, values);
    return write_rows(backend, settings, values, std::popcount(interfaces), width, is_last);
}

}  // namespace
}  // namespace packer

Packed execute_packer(Backend& backend, u32 thread, u32 word) {
    using namespace packer;
    check(word);
    PackerState& state = backend.packer;
    Tile& tile = state.tile;
    const auto& words = backend.config.of(thread);
    const Settings& settings = read_settings(state, words);
    auto& [source, target] = backend.adcs[thread][Backend::kPacker].channels;

    if (!tile.is_open) open(tile, settings, words[kTargetLine], target);
    tile.is_open = false;  // if the instruction stops, so does its tile
    const u32 written = pack(backend, settings, word, source, target.at[kX] + 1);
    tile.bytes_written += written;
    tile.is_open = (word & kLast) == 0;
    if (!tile.is_open) {
        state.last_thread = thread;
        state.last_tile_lines = u16(tile.bytes_written / kLine);
        state.lines_packed[thread] += state.last_tile_lines;
    }

    const u32 modifier = backend.config.threads[thread][kAddressModifiers + field(word, 15, 2)];
    step(source, modifier, modifier >> 12);
    step(target, modifier >> 6, modifier >> 14);
    return {written, settings.how.reads_32_bits, settings.accumulates, std::exchange(state.first_row, {})};
}

}  // namespace sim

// From rows of values to lines of L1 (OutputAddressGenerator.md).
#include "tensix/backend.hpp"
#include "tensix/packer/stages.hpp"

namespace sim::packer {
namespace {

constexpr u32 kAddressSpace = 2 << 20;
constexpr ConfigField kTargetLine{1, 0, 32}, kHasNoHeader{2, 15, 1};  // in a packer's section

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

}  // namespace

u32 target_line(const Backend& backend, u32 thread, u32 index) {
    const u32* const section = &backend.config.of(thread)[kSections[backend.arch()][index]];
    return kTargetLine.in(section) + 1 - kHasNoHeader.in(section);
}

void open(Packer& packer, u32 line) {
    Tile& tile = packer.tile;
    tile.exponents.address = line * kLine % kAddressSpace;
    tile.values.address = (line * kLine + packer.settings.exponent_bytes) % kAddressSpace;
    tile.exponents.size = tile.values.size = tile.row_in_face = tile.in_row = tile.bytes_written = 0;
}

void write_values(Backend& backend, Packer& packer, Values& values, u32 count) {
    const Conversion& how = packer.settings.how;
    Tile& tile = packer.tile;
    Noise& noise = backend.packer.noise;
    convert(how, noise, values);
    if (const u32 bits = block_bits(how.output); bits != 0) {
        for (u32 first = 0; first < count; first += kColumns) {
            tile.exponents.bytes[tile.exponents.size++] =
                share_exponent(how, noise, &values[first], &tile.values.bytes[tile.values.size]);
            tile.values.size += kColumns * bits / 8;
        }
        tile.bytes_written += send(*backend.bus, packer.settings, tile.exponents, false);
    } else {
        const u32 size = size_of(how.output);
        (size == 4 ? append<u32> : size == 2 ? append<u16> : append<u8>)(tile.values, values.data(), count);
    }
    tile.bytes_written += send(*backend.bus, packer.settings, tile.values, false);
}

void close(Backend& backend, Packer& packer, u32 thread) {
    Tile& tile = packer.tile;
    tile.bytes_written += send(*backend.bus, packer.settings, tile.exponents, true);
    tile.bytes_written += send(*backend.bus, packer.settings, tile.values, true);
    packer.last_thread = thread;
    packer.last_tile_lines = u16(tile.bytes_written / kLine);
    packer.lines_packed[thread] += packer.last_tile_lines;
}

}  // namespace sim::packer

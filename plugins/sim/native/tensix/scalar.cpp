// The scalar unit, ThCon (ScalarUnit.md, and the pages of its instructions).
#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

using Gprs = std::array<u32, 64>;

enum Opcode : u8 {
    kRstdma = 0x44,
    kSetdmareg,
    kFlushdma,
    kReg2flop = 0x48,
    kLoadind,
    kAdddmareg = 0x58,
    kSubdmareg,
    kMuldmareg,
    kBitwopdmareg,
    kShiftdmareg,
    kCmpdmareg,
    kDmanop = 0x60,
    kAtincget,
    kAtincgetptr,
    kAtswap,
    kAtcas,
    kStoreind = 0x66,
    kStorereg,
    kLoadreg,
};

constexpr u32 kLine = 16;
constexpr u32 kRegisters = 0xFFB00000, kFirstReachableRegister = 0xFFB11000;
constexpr ConfigField kPackedFormat{2, 4, 4}, kIsUncompressed{2, 0, 1};  // in a packer's section

// Instructions name GPRs by bytes, halves, words and fours. The host is little-endian too.
u8* bytes_of(Gprs& gprs, u32 gpr) { return reinterpret_cast<u8*>(gprs.data()) + 4 * gpr; }
u8* half_of(Gprs& gprs, u32 half) { return bytes_of(gprs, 0) + 2 * half; }

u32 line_address(const Gprs& gprs, u32 word) { return gprs[field(word, 0, 6)] * kLine; }

u32 register_address(u32 offset, const char* instruction) {
    const u32 address = kRegisters + (offset & 0xFFFFC);
    if (address < kFirstReachableRegister)
        stop(Blame::kUndefined, "%s of address 0x%x", instruction, address);
    return address;
}

u32 compute(const Gprs& gprs, u32 word) {
    const u32 left = gprs[field(word, 0, 6)], mode = field(word, 18, 3);
    const u32 right = bit(word, 23) ? field(word, 6, 6) : gprs[field(word, 6, 6)];
    switch (word >> 24) {
        case kAdddmareg: return left + right;
        case kSubdmareg: return left - right;
        case kMuldmareg: return (left & 0xFFFF) * (right & 0xFFFF);
        case kBitwopdmareg:
            if (mode > 2) stop(Blame::kUndefined, "BITWOPDMAREG with mode %u", mode);
            return std::array{left & right, left | right, left ^ right}[mode];
        case kShiftdmareg:
            if (mode > 1) stop(Blame::kUndefined, "SHIFTDMAREG with mode %u", mode);
            return mode == 0 ? left << (right & 31) : left >> (right & 31);
        default:
            if (mode > 2) stop(Blame::kUndefined, "CMPDMAREG with mode %u", mode);
            return std::array{(left > right), (left < right), left == right}[mode];
    }
}

// What SETDMAREG can read of the packers. With no compression, no row is flagged as all zeros.
std::array<u32, 4> read_signals(Backend& backend, u32 thread, u32 word) {
    auto& packers = backend.packer.packers;
    const auto last_of = [&](u32 index) -> u32 {
        return packers[index].last_thread == thread ? packers[index].last_tile_lines : 0;
    };
    const auto sizes_of = [&](u32 index) {
        return u32{packers[index].lines_packed[thread]} << 16 | last_of(index);
    };
    switch (const u32 source = field(word, 11, 4)) {
        case 0: return {sizes_of(0), sizes_of(1), sizes_of(2), sizes_of(3)};
        case 2:
        case 3:
        case 4:
        case 5: {
            const u32 index = source - 2;
            if (index >= packer::kPackers[backend.arch()]) {
                stop(Blame::kUndefined, "SETDMAREG from reserved signal %u", source);
            }
            const u32* const section = &backend.config.of(thread)[packer::kSections[backend.arch()][index]];
            return {(last_of(index) + 1) & 0xFFFF,
                    kPackedFormat.in(section) << 16 | kIsUncompressed.in(section) << 20};
        }
        case 6:
        case 7:
        case 9: stop(Blame::kLimit, "SETDMAREG from the packer's histogram of exponents");
        case 8:
            for (u32 index = 0; index < packers.size(); ++index) {
                if (bit(word, 15 + index)) packers[index].lines_packed = {};
            }
            return {};
        default: return {};
    }
}

void set_from_signals(Backend& backend, u32 thread, u32 word) {
    constexpr std::array<u32, 4> kHeaderFields{0xFFFF, 0xFF0000, ~0U, 0};
    Gprs& gprs = backend.gprs[thread];
    const std::array<u32, 4> values = read_signals(backend, thread, word);
    const u32 from = field(word, 8, 3), to = field(word, 0, 7), size = field(word, 22, 2);
    if (size == 0) {
        store(half_of(gprs, to), u16(values[from / 2] >> from % 2 * 16));
    } else if (size == 1) {
        gprs[to / 2] = values[from / 2];
    } else {
        for (u32 i = 0; i < 4; ++i) {
            const u32 mask = size == 2 ? ~0U : kHeaderFields[i];
            u32& gpr = gprs[(to / 2 & ~3U) + i];
            gpr = (gpr & ~mask) | (values[i] & mask);
        }
    }
}

void move_to_config(Backend& backend, u32 thread, u32 word) {
    const u32 count = field(word, 22, 2) == 0 ? 4 : 1;
    const u32 index = Config::kFirstThconWord[backend.arch()] + (field(word, 6, 10) & -count);
    if (index >= Config::kFirstSharedWord[backend.arch()]) {
        stop(Blame::kUndefined, "REG2FLOP past the end of its configuration");
    }
    const u32 bank = backend.config.bank_of(thread), gpr = field(word, 0, 6) & -count;
    for (u32 i = 0; i < count; ++i) {
        write_config(backend, bank, index + i, backend.gprs[thread][gpr + i]);
    }
}

void move_to_counter(Backend& backend, u32 thread, u32 word) {
    const u32 bytes = std::array{0U, 4U, 2U, 1U}[field(word, 22, 2)], offset = field(word, 18, 2);
    const bool is_aligned = bytes != 0 && offset % bytes == 0;
    const u32 value = is_aligned ? field(backend.gprs[thread][field(word, 0, 6)], 8 * offset, 8 * bytes) : 0;
    const u32 owner = bit(word, 20) ? field(word, 16, 2) : thread;
    const u32 unit = field(word, 9, 2), axis = field(word, 6, 2);
    if (owner >= kThreads || unit > Backend::kPacker) return;
    auto& channel = backend.adcs[owner][unit].channels[field(word, 11, 1)];
    (bit(word, 8) ? channel.mark : channel.at)[axis] = value & AddressCounters::kMasks[axis];
}

// The offset of LOADIND and STOREIND, which then steps on.
u32 take_offset(Gprs& gprs, u32 word) {
    u8* half = half_of(gprs, field(word, 14, 7));
    const u16 offset = load<u16>(half);
    store(half, u16(offset + std::array{0, 2, 4, 16}[field(word, 12, 2)]));
    return offset;
}

void move_indirectly(Bus& bus, Gprs& gprs, u32 word, bool loads) {
    const u32 size = std::array{16U, 4U, 2U, 1U}[field(word, loads ? 22 : 21, 2)];
    const u32 line = line_address(gprs, word), address = (line + take_offset(gprs, word)) & -size;
    u8* data = bytes_of(gprs, field(word, 6, 6) & (size == kLine ? ~3U : ~0U));
    if (loads) {
        std::memcpy(data, bus.read(address, size), size);
    } else {
        std::memcpy(bus.write(address, size), data, size);
    }
}

void store_indirectly(Bus& bus, Gprs& gprs, u32 word) {
    if (bit(word, 23)) return move_indirectly(bus, gprs, word, false);
    if (!bit(word, 22)) stop(Blame::kLimit, "STOREIND to SrcA or SrcB");
    const u32 base = gprs[field(word, 0, 6)], value = gprs[field(word, 6, 6)];
    bus.store_register(register_address(base + take_offset(gprs, word) / kLine, "STOREIND"), value);
}

// Adds within the mask, and gives the word as it was.
u32 increment(Bus& bus, u32 address, u32 step, u32 mask) {
    const u32 old = load<u32>(bus.read(address, 4));
    store(bus.write(address, 4), ((old + step) & mask) | (old & ~mask));
    return old;
}

u32 word_address(const Gprs& gprs, u32 word) { return line_address(gprs, word) + 4 * field(word, 12, 2); }

// The line starts with a FIFO's read and write pointers. A pop waits for an entry, and a push for room.
bool move_pointer(Bus& bus, Gprs& gprs, u32 word) {
    const u8* pointers = bus.read(line_address(gprs, word), 8);
    const u32 held = load<u32>(pointers + 4) - load<u32>(pointers), width = field(word, 14, 4);
    const u32 capacity = 1U << (width + 15) % 16;
    const bool pushes = bit(word, 12);
    if (pushes ? held != 0 && held % capacity == 0 : held == 0) return false;
    const u32 step = bit(word, 22) ? 0 : 1U << field(word, 18, 4);
    gprs[field(word, 6, 6)] = increment(bus, word_address(gprs, word), step, (1U << width) - 1);
    return true;
}

void store_halves(Bus& bus, Gprs& gprs, u32 word) {
    const u32 gpr = field(word, 6, 6), address = line_address(gprs, word);
    for (u32 half = 0; half < 8; ++half) {
        if (!bit(word, 14 + half)) continue;
        const bool is_zero = bit(word, 22) && half / 2 != gpr % 4;
        const u16 value = is_zero ? 0 : load<u16>(half_of(gprs, gpr / 4 * 8 + half));
        store(bus.write(address + 2 * half, 2), value);
    }
}

bool compare_and_set(Bus& bus, const Gprs& gprs, u32 word) {
    const u32 address = word_address(gprs, word);
    if (load<u32>(bus.read(address, 4)) != field(word, 14, 4)) return false;
    store(bus.write(address, 4), field(word, 18, 4));
    return true;
}

}  // namespace

bool execute_scalar(Backend& backend, u32 thread, u32 word) {
    Gprs& gprs = backend.gprs[thread];
    Bus& bus = *backend.bus;
    switch (word >> 24) {
        case kSetdmareg:
            if (bit(word, 7)) {
                set_from_signals(backend, thread, word);
            } else {
                store(half_of(gprs, field(word, 0, 7)), u16(word >> 8));
            }
            break;
        case kAdddmareg:
        case kSubdmareg:
        case kMuldmareg:
        case kBitwopdmareg:
        case kShiftdmareg:
        case kCmpdmareg: gprs[field(word, 12, 6)] = compute(gprs, word); break;
        case kDmanop:
        case kFlushdma: break;  // they only wait
        case kReg2flop:
            if (field(word, 20, 2) == 1) stop(Blame::kLimit, "REG2FLOP with target 1");
            (bit(word, 21) ? move_to_counter : move_to_config)(backend, thread, word);
            break;
        case kLoadind: move_indirectly(bus, gprs, word, true); break;
        case kStoreind: store_indirectly(bus, gprs, word); break;
        case kLoadreg:
            gprs[field(word, 18, 6)] = bus.load_register(register_address(word << 2, "LOADREG"));
            break;
        case kStorereg:
            bus.store_register(register_address(word << 2, "STOREREG"), gprs[field(word, 18, 6)]);
            break;
        case kAtincget: {
            u32& gpr = gprs[field(word, 6, 6)];
            gpr = increment(bus, word_address(gprs, word), gpr, (2U << field(word, 14, 5)) - 1);
            break;
        }
        case kAtincgetptr: return move_pointer(bus, gprs, word);
        case kAtswap: store_halves(bus, gprs, word); break;
        case kAtcas: return compare_and_set(bus, gprs, word);
        case kRstdma: stop(Blame::kLimit, "the RSTDMA instruction");
        default: stop(Blame::kSimulator, "the scalar unit was given instruction 0x%08x", word);
    }
    return true;
}

}  // namespace sim

// What a NoC command means (MemoryMap.md, Alignment.md and Atomics.md).
#include <bit>

#include "chip/chip.hpp"
#include "core/core.hpp"
#include "noc/interface.hpp"

namespace sim {
namespace {

constexpr u32 kAccumulates = 31, kHeaderStore = 9, kToStream = 6, kExcludes = 22;
constexpr u32 kL1Alignment = 16;

enum Atomic : u8 { kIncrement = 1, kSwapHalves = 3, kCompareAndSwap = 4, kStoreWord = 6, kSwapWord = 7 };

Coord coord(u32 fields) { return {field(fields, 0, 6), field(fields, 6, 6)}; }

const char* memory_name(const Tile& tile) {
    return tile.is_core() ? "L1" : tile.kind == Tile::Kind::kDram ? "DRAM" : "the host";
}

// A multicast reaches Tensix cores only, and its own sender only on request.
void add_rectangle(Chip& chip, u32 fields, Request& command) {
    std::array<Coord, 2> corners{coord(fields >> 12), coord(fields)};
    for (Coord& corner : corners) {
        const std::optional<Coord> at = chip.board.translate(corner, command.noc);
        if (!at)
            stop(Blame::kProgram, "a multicast has a corner at (%u,%u), off the grid", corner.x, corner.y);
        corner = chip.board.on(command.noc, *at);
    }
    const auto [start, end] = corners;
    const auto spans = [](u32 first, u32 last, u32 at) {
        return first <= last ? first <= at && at <= last : at <= last || first <= at;
    };
    command.wraps = start.x > end.x || start.y > end.y;
    for (Core* core : chip.cores) {
        const Coord at = chip.board.on(command.noc, core->at);
        const bool is_left_out = core->kind != Tile::Kind::kTensix ||
                                 (core == command.sender && !command.has(Request::kToSenderToo));
        if (spans(start.x, end.x, at.x) && spans(start.y, end.y, at.y) && !is_left_out) {
            command.deliveries.push_back({nullptr, core});
        }
    }
}

void check_transfer(const Request& command, const Tile& peer) {
    const bool is_read = command.kind == Request::kRead;
    const bool has_register =
        command.local >= Core::kRegisters || (peer.is_core() && command.remote >= Core::kRegisters);
    if (has_register) {
        if (command.size != 4)
            stop(Blame::kUndefined, "a NoC transfer of %u bytes with a register", command.size);
        return;
    }
    if (!command.sender->l1.holds(command.local, command.size)) {
        stop(Blame::kProgram, "a transfer of %u bytes at %#lx runs past the end of its L1", command.size,
             command.local);
    }
    const Board& board = command.sender->chip.board;
    if (board.arch == Arch::kWormhole && command.size > board.noc.packet_bytes) {
        stop(Blame::kProgram, "one NoC command has %u bytes, and Wormhole takes at most %u", command.size,
             board.noc.packet_bytes);
    }
    const bool is_wide = is_read && !peer.is_core();
    const u32 modulus = is_wide ? board.dram_read_alignment : kL1Alignment;
    if ((command.local - command.remote) % modulus != 0) {
        stop(Blame::kMisaligned,
             "a NoC transfer (%s -> %s %s) from %#lx to %#lx is misaligned: the addresses must be equal "
             "modulo %u",
             is_read ? memory_name(peer) : "L1", is_read ? "L1" : memory_name(peer),
             is_read ? "read" : "write", is_read ? command.remote : command.local,
             is_read ? command.local : command.remote, modulus);
    }
}

// Makes the addresses and the size those of the bytes from the first that is enabled to the last.
void narrow_to_enabled(Request& command, u64 enabled) {
    const u32 first = enabled == 0 ? 0 : std::countr_zero(enabled);
    command.length_field = enabled >> first;
    command.size = std::bit_width(command.length_field);
    command.local = (command.local & ~u64{15}) + first;
    command.remote = (command.remote & ~u64{15}) + first;
}

u32 atomic(Core& core, const Request& request) {
    const u32 operation = request.length_field, operand = request.operand;
    if (!core.l1.holds(request.remote & ~u64{15}, 16)) {
        stop(Blame::kProgram, "an atomic names %#lx, outside the L1 of %s", request.remote,
             core.name.c_str());
    }
    u32* const line = &core.l1.words()[request.remote / 16 * 4];
    const u32 answer = line[request.remote / 4 % 4];
    u32& word = line[operation & 3];
    switch (field(operation, 12, 4)) {
        case kIncrement: {
            const u32 mask = (2U << field(operation, 2, 5)) - 1;
            word = ((word + operand) & mask) | (word & ~mask);
            break;
        }
        case kSwapHalves:
            for (u32 half = 0; half < 8; ++half) {
                if (!bit(operation, 2 + half)) continue;
                line[half / 2] = stored(2, 2 * half, line[half / 2], operand >> 16 * (half % 2));
            }
            break;
        case kCompareAndSwap: word = word == field(operation, 2, 4) ? field(operation, 6, 4) : word; break;
        case kStoreWord:
            if (!bit(operation, 2)) stop(Blame::kUndefined, "the NoC atomic %#x", operation);
            word = operand;
            break;
        case kSwapWord: line[field(operation, 2, 2)] = operand; break;
        default: stop(Blame::kLimit, "the NoC atomic %#x", operation);
    }
    return answer;
}

}  // namespace

void read_command(const u32* buffer, Core& sender, u32 noc, Request& command) {
    const auto at = [buffer](u32 offset) { return buffer[offset / 4]; };
    // Blackhole gives an address and a length two words each, and coordinates a third. Wormhole packs them.
    const bool is_packed = sender.chip.board.arch == Arch::kWormhole;
    const auto wide = [&](u32 offset) {
        return u64{at(offset + 4) & (is_packed ? 15 : ~0U)} << 32 | at(offset);
    };
    const auto place = [&](u32 offset) { return is_packed ? at(offset + 4) >> 4 : at(offset + 8); };
    const u32 control = at(Interface::kControl), tag = at(Interface::kTag);
    command.kind = Request::Kind(control & 3);
    command.control = control;
    const bool is_multicast = command.has(Request::kMulticast);
    if ((control & 3) == 3 || (command.kind == Request::kRead && is_multicast) ||
        bit(control, kAccumulates)) {
        stop(Blame::kUndefined, "the NoC command %#x", control);
    }
    if (command.kind == Request::kWrite && (bit(tag, kHeaderStore) || bit(tag, kToStream))) {
        stop(Blame::kLimit, "a NoC write to a stream, or one that stores its header");
    }
    if (is_multicast && !is_packed && bit(at(Interface::kExclusion), kExcludes)) {
        stop(Blame::kLimit, "a multicast that leaves a corner out");
    }

    const bool sends_memory = command.kind == Request::kWrite && !command.is_inline();
    const u32 near = sends_memory ? Interface::kTarget : Interface::kReturn;
    const u32 far = sends_memory ? Interface::kReturn : Interface::kTarget;
    command.noc = noc;
    command.sender = &sender;
    command.transaction = field(tag, 10, 4);
    command.operand = at(sender.registers.operand);
    command.length_field = is_packed ? at(Interface::kLength) : wide(Interface::kLength);
    command.size = command.kind == Request::kAtomic ? 4 : at(Interface::kLength);
    command.local = at(near);
    command.wraps = false;
    command.named = coord(place(far));
    command.corner = coord(place(far) >> 12);
    command.remote = at(far);
    command.deliveries.clear();
    if (is_multicast) {
        add_rectangle(sender.chip, place(far), command);
    } else {
        command.deliveries.push_back({nullptr, &sender.chip.tile(command.named, noc).behind(command.remote)});
    }
    const Tile& peer = is_multicast ? sender : *command.deliveries[0].peer;
    if (peer.kind == Tile::Kind::kPcie) command.remote = wide(far);  // the others have 32 bits

    if (command.kind == Request::kRead && &sender.chip.tile(coord(place(near)), noc) != &sender) {
        stop(Blame::kLimit, "a NoC read whose data goes to another core");
    }
    if (command.kind == Request::kAtomic || command.is_inline()) {
        if (!peer.is_core()) {
            stop(Blame::kProgram, "an atomic or an inline write names (%u,%u), which on the NoC is %s.%s",
                 command.named.x, command.named.y, peer.name.c_str(), kMayBeLogical);
        }
    }
    if (command.kind == Request::kWrite && (command.is_inline() || command.has(Request::kByteEnables))) {
        const u64 mask = command.length_field;
        if (peer.is_core() && command.remote >= Core::kRegisters) {
            command.size = 4;
            command.length_field = 15;
        } else {
            narrow_to_enabled(command, command.is_inline() ? field(mask | mask >> 16, 0, 16) : mask);
        }
    }
    if (command.kind != Request::kAtomic && !command.is_inline()) check_transfer(command, peer);
}

void carry_out(Request::Delivery& delivery) {
    Request& request = *delivery.request;
    Tile& peer = *delivery.peer;
    if (request.kind == Request::kAtomic) {
        delivery.answer = atomic(*peer.as_core(), request);
        return;
    }
    request.data.resize(request.size);
    u8* const data = request.data.data();
    if (request.size == 0) return;
    if (request.kind == Request::kRead) {
        peer.read(request.remote, data, request.size);
        return;
    }
    if (request.is_inline()) {
        for (u32 index = 0; index < request.size; ++index)
            data[index] = request.operand >> 8 * ((request.remote + index) % 4);
    }
    const bool is_masked = request.is_inline() || request.has(Request::kByteEnables);
    if (!is_masked || u32(std::popcount(request.length_field)) == request.size) {
        peer.write(request.remote, data, request.size);
        return;
    }
    for (u32 index = 0; index < request.size; ++index) {
        if ((request.length_field >> index & 1) != 0) peer.write(request.remote + index, data + index, 1);
    }
}

}  // namespace sim

// The instructions that set the address counters of the unpackers and the packer (ADCs.md).
#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

using Channel = AddressCounters::Channel;

enum Opcode : u8 {
    kSetadc = 0x50,
    kSetadcxy,
    kIncadcxy,
    kAddrcrxy,
    kSetadczw,
    kIncadczw,
    kAddrcrzw,
    kSetadcxx = 0x5E,
    kDmanop = 0x60,
};

void set(Channel& channel, u32 axis, u32 value) {
    channel.at[axis] = channel.mark[axis] = value & AddressCounters::kMasks[axis];
}

// Two axes of both channels, with three bits for each.
void change_four(AddressCounters& counters, u32 word) {
    const u32 opcode = word >> 24;
    const u32 first_axis = opcode >= kSetadczw ? AddressCounters::kZ : AddressCounters::kX;
    for (u32 slot = 0; slot < 4; ++slot) {
        Channel& channel = counters.channels[slot / 2];
        const u32 axis = first_axis + slot % 2, number = field(word, 6 + 3 * slot, 3);
        if (opcode == kIncadcxy || opcode == kIncadczw) {
            channel.at[axis] = (channel.at[axis] + number) & AddressCounters::kMasks[axis];
        } else if (bit(word, slot)) {
            const bool moves_mark = opcode == kAddrcrxy || opcode == kAddrcrzw;
            set(channel, axis, moves_mark ? channel.mark[axis] + number : number);
        }
    }
}

}  // namespace

void execute_counters(Backend& backend, u32 thread, u32 word) {
    const u32 opcode = word >> 24;
    if (opcode == kDmanop) return;
    if (opcode != kSetadcxx && (opcode < kSetadc || opcode > kAddrcrzw)) {
        stop(Blame::kSimulator, "the address counters were given instruction 0x%08x", word);
    }
    const u32 other_thread = opcode == kSetadcxx ? 0 : field(word, opcode == kSetadc ? 16 : 18, 2);
    auto& units = backend.adcs[other_thread != 0 ? other_thread - 1 : thread];
    for (u32 unit = 0; unit < units.size(); ++unit) {
        if (!bit(word, 21 + unit)) continue;
        auto& channels = units[unit].channels;
        if (opcode == kSetadc) {
            set(channels[field(word, 20, 1)], field(word, 18, 2), field(word, 0, 18));
        } else if (opcode == kSetadcxx) {
            set(channels[0], AddressCounters::kX, field(word, 0, 10));
            set(channels[1], AddressCounters::kX, field(word, 10, 10));
        } else {
            change_four(units[unit], word);
        }
    }
}

}  // namespace sim

#include "core/core.hpp"

#include <algorithm>

#include "chip/chip.hpp"

namespace sim {

Core::Core(Chip& chip, u32 number, Kind kind, const CoreSite& site)
    : Tile(kind, site.at,
           join(kind == Kind::kEthernet ? "Ethernet " : "", "core (", site.logical.x, ",", site.logical.y,
                ")")),
      chip(chip),
      parts(kind == Kind::kEthernet ? chip.board.ethernet : chip.board.tensix),
      registers(chip.board.registers),
      number(number),
      named(site.named),
      logical(site.logical),
      l1(parts.l1_bytes),
      instruction_ram(kind == Kind::kTensix ? parts.processors[kReader].code : 0),
      processors{{{*this, kWriter}, {*this, kReader}, {*this, kUnpack}, {*this, kMath}, {*this, kPack}}},
      interfaces{{{*this, 0}, {*this, 1}}},
      coprocessor(*this),
      streams_(kStreamsEnd - kStreams) {
    follow_reset(~0U);
}

Cycle Core::tick(Cycle now) {
    if (coprocessor.due <= now) coprocessor.tick(now);
    for (Processor& processor : processors) {
        if (processor.due <= now) {
            chip.running = &processor;
            processor.tick(now);
        }
    }
    if (observer != nullptr && observer->samples) observer->sample(now);
    Cycle due = coprocessor.due;
    for (const Processor& processor : processors) due = std::min(due, processor.due);
    return due;
}

void Core::wake(Cycle cycle) { chip.wake(*this, cycle); }

void Core::wake_if_changed(Processor& processor) { processor.wake_if_changed(chip.now()); }

void Core::retry(Processor& processor) { processor.resume(chip.now()); }

void Core::unblock_at(Role role, Cycle cycle) {
    chip.agenda.at<&Core::end_wait>(cycle, *this, processors[role]);
}

void Core::end_wait(Processor& processor) { unblock(processor.role); }

void Core::read(u64 address, u8* to, u32 size) {
    if (l1.holds(address, size)) {
        std::memcpy(to, l1.bytes() + address, size);
        return;
    }
    if (address < kRegisters || address + size > ~0U || (address | size) % 4 != 0) {
        stop(Blame::kProgram, "a read of %u bytes at %#lx runs past the L1 of %s", size, address,
             name.c_str());
    }
    for (u32 offset = 0; offset < size; offset += 4) sim::store(to + offset, read_register(address + offset));
}

Cycle Core::read_done(u64 /*address*/, u32 size, Cycle now) {
    const NocCosts& costs = chip.board.noc;
    if (costs.read_port == 0) return now;
    const u32 flits = (size + costs.flit_bytes - 1) / costs.flit_bytes;
    return read_port_free_ = std::max(now, read_port_free_) + 1 + flits + flits / costs.read_port;
}

void Core::write(u64 address, const u8* from, u32 size) {
    if (l1.holds(address, size)) {
        std::memcpy(l1.bytes() + address, from, size);
        stir();
        return;
    }
    if (address < kRegisters || address + size > ~0U || (address | size) % 4 != 0) {
        stop(Blame::kProgram, "a write of %u bytes at %#lx runs past the L1 of %s", size, address,
             name.c_str());
    }
    for (u32 offset = 0; offset < size; offset += 4) {
        write_register(address + offset, sim::load<u32>(from + offset));
    }
}

}  // namespace sim

// A Tensix core: L1, five RISC-Vs, the coprocessor, two NoC interfaces, and the registers between them.
// An Ethernet core is one with less L1, in which only the first RISC-V runs. It has no link.
#pragma once

#include <algorithm>
#include <array>

#include "base/ring.hpp"
#include "base/zeroed.hpp"
#include "chip/tile.hpp"
#include "core/coprocessor.hpp"
#include "core/observer.hpp"
#include "core/tdma.hpp"
#include "noc/interface.hpp"
#include "riscv/processor.hpp"

namespace sim {

class Chip;

class Core final : public Tile {
public:
    static constexpr u32 kRegisters = 0xFF000000;
    static constexpr u32 kInterfaces = 0xFFB20000, kInterfaceBytes = 0x10000;
    static constexpr u32 kStreams = 0xFFB40000, kStreamBytes = 0x1000, kStreamsEnd = 0xFFB80000;
    static constexpr u32 kMacroConfig = 0xFFB80000, kTensixSemaphores = 0xFFE80020,
                         kTensixConfig = 0xFFEF0000;

    Core(Chip& chip, u32 number, Kind kind, const CoreSite& site);

    // Returns the next cycle in which it has anything to do.
    Cycle tick(Cycle now);
    void wake(Cycle cycle);
    // Memory or a register may have changed. Wakes the RISC-Vs that poll it.
    void stir() {
        for (Processor& processor : processors) {
            if (processor.state == Processor::State::kParked) wake_if_changed(processor);
        }
    }
    // Lets a RISC-V that waits at a queue try again. BRISC can push to any thread.
    void unblock(Role role) {
        for (const Role each : {role, kWriter}) {
            if (processors[each].state == Processor::State::kBlocked) retry(processors[each]);
        }
    }
    void unblock_at(Role role, Cycle cycle);
    bool has_kernel() const { return std::ranges::any_of(processors, &Processor::has_kernel); }

    void read(u64 address, u8* to, u32 size) override;
    void write(u64 address, const u8* from, u32 size) override;
    Cycle read_done(u64 address, u32 size, Cycle now) override;

    // The registers that all can reach: the RISC-Vs, the Tensix units, the NoC and the host.
    u32 read_register(u32 address);
    void write_register(u32 address, u32 value);
    // A register that reading does not change, and that changes only with a `stir`. Null for any other.
    const u32* plain_register(u32 address) const;

    // All else that a RISC-V reaches. A load gives the aligned word. False if it must wait.
    bool load(Processor& processor, u32 address, u32 size, u32& value);
    bool store(Processor& processor, u32 address, u32 size, u32 value);
    bool push(Processor& processor, u32 port, u32 word);
    Cycle load_cycles(u32 address) const;

    Chip& chip;
    const CoreKind& parts;
    const RegisterMap& registers;
    const u32 number;
    const Coord named, logical;  // as kernels name it, and as programs do
    Observer* observer = nullptr;
    ComputeObserver* compute_observer = nullptr;
    Zeroed l1, instruction_ram;  // the second is NCRISC's, on Wormhole
    std::array<Processor, kProcessors> processors;
    std::array<Interface, 2> interfaces;
    Coprocessor coprocessor;

private:
    void wake_if_changed(Processor& processor);
    void retry(Processor& processor);
    bool is_compute_observed(const Processor& processor) const {
        return compute_observer != nullptr && processor.is_compute() && processor.in_kernel();
    }
    void end_wait(Processor& processor);
    void follow_reset(u32 held);
    u32 start_address(Role role) const;
    bool is_wormhole() const;
    void write_stream(u32 offset, u32 value);
    u32* own_memory_at(u32 address);
    u32* gpr(const Processor& processor, u32 address);
    [[noreturn]] static void refuse(const char* access, u32 address);

    Zeroed streams_;
    Tdma tdma_;
    Cycle read_port_free_ = 0;
    std::array<u32, 1024> control_{};
    std::array<std::array<Ring<u32, 4>, 4>, 4> mailboxes_;  // by sender and receiver
};

inline Core* Tile::as_core() { return is_core() ? static_cast<Core*>(this) : nullptr; }

}  // namespace sim

// One RISC-V. It issues at most one instruction a cycle, once that instruction's operands are ready.
#pragma once

#include <array>

#include "riscv/calls.hpp"
#include "riscv/origins.hpp"
#include "riscv/pipeline.hpp"
#include "riscv/polling.hpp"

namespace sim {

class Core;

// In the order of a core's turns: BRISC, NCRISC and the three TRISCs.
enum Role : u8 { kWriter, kReader, kUnpack, kMath, kPack };
constexpr u32 kProcessors = 5;
constexpr u32 kOwnMemory = 0xFFB00000, kInstructionRam = 0xFFC00000;

constexpr u32 kMessagesEnd = 0x1000;  // in L1, of the launch and go messages

// Whether that byte of L1 is a go message's signal, and is set.
constexpr bool is_go(u64 address, u32 byte) {
    return address < kMessagesEnd && address % 4 == 3 && byte == 0x80;
}

class Processor {
public:
    enum class State : u8 {
        kReset,
        kRunning,
        kParking,  // its loop repeats, and it parks when the chip has caught up with it
        kParked,
        kBlocked,  // at a queue that is full or empty
    };
    static constexpr u32 kNoSignal = ~0U;
    static constexpr Cycle kLead = 200, kSlowCycles = 20'000;

    Processor(Core& core, Role role);

    // Runs this cycle's instruction, and then those within its lead that touch nothing shared.
    void tick(Cycle cycle) { origins != nullptr ? run<true>(cycle) : run<false>(cycle); }
    void start(u32 address, Cycle cycle);
    void halt();
    // Goes on in that cycle with empty caches, so that no earlier work shows in its timing.
    void restart(Cycle cycle);
    void resume(Cycle cycle);
    void wake_if_changed(Cycle cycle);
    // For another's sake it takes effect at the next kernel, since a parked loop would not feel it earlier.
    void flush_code(const Processor& by) {
        &by == this ? pipeline_.flush_code() : void(is_code_stale_ = true);
    }

    Place place() const { return {pc, calls}; }
    Actor actor() { return {this, place()}; }
    bool is_compute() const { return role >= kUnpack; }
    // The firmware calls a kernel early, and the kernel then waits for the go signal.
    bool has_kernel() const { return returns_to != 0; }
    bool in_kernel() const { return has_started_; }
    bool reaches_tensix() const;
    u32 own_bytes() const { return sizes_.data; }
    // Null unless it can run so many bytes at that address.
    const u32* code_at(u32 address, u32 size) const;

    Cycle due = kNever;
    State state = State::kReset;
    const Role role;
    u32 pc = 0, calls = 0;
    Cycle lead = kLead;  // by how many cycles it may run ahead of the chip
    Core& core;
    Origins* origins = nullptr;
    u32 table = 0, table_bytes = 0;  // the part of its own memory whose use the observer is told

    // Another legal timing: this instruction waits before it runs, the first few times, and its transfers are
    // late.
    u32 slow_pc = kNoSignal, pauses_left = 0;
    u32 entry = 0, returns_to = 0;
    std::array<bool, 2> has_prepared_noc{};  // its kernel read that NoC's registers before the go signal
    Cycle kernel_start = kNever, kernel_end = kNever;
    u32 done_signal = kNoSignal;
    Cycle last_signal = 0;  // when it last stored there

    Registers x{};
    Polling polling;

private:
    template <bool kTraces>
    void run(Cycle cycle);
    template <bool kTraces>
    void use_own_memory(const Instruction& instruction, u32 address, Cycle now);
    void enter_kernel(u32 address, u32 caller);
    Cycle jump(const Instruction& instruction, u32 target, Cycle now);
    // These return false if the instruction must be tried again, and then have set `due`.
    bool use_shared(const Instruction& instruction, Cycle now);
    bool load(const Instruction& instruction, u32 address, Cycle now);
    bool store(const Instruction& instruction, u32 address, Cycle now);
    void prepare(u32 address, u32 value, Cycle now);
    bool retry_at(Cycle cycle, State as = State::kRunning);
    void atomic(const Instruction& instruction, Cycle now);
    void use_csr(const Instruction& instruction, Cycle now);

    bool has_started_ = false, is_code_stale_ = false;
    Cycle parked_since_ = 0;
    u32 configuration_ = 0;
    RiscvSizes sizes_;
    const u32* line_ = nullptr;  // the pipeline's four instructions
    Pipeline pipeline_;

public:
    std::array<u32, 2048> own{};
};

}  // namespace sim

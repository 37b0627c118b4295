// When each Tensix instruction runs: three threads issue through their wait gates to the units that they
// share.
#pragma once

#include <array>
#include <optional>

#include "core/frontend.hpp"
#include "core/isa.hpp"
#include "tensix/backend.hpp"

namespace sim {

class Core;

class Coprocessor final : Bus {
public:
    enum ThreadNumber : u8 { kUnpackThread, kMathThread, kPackThread };
    static constexpr u32 kSemaphores = 8, kDstSemaphore = 1;

    // What a STALLWAIT or a SEMWAIT has latched.
    struct Wait {
        u32 blocks = 0;  // 0 if there is none
        u32 conditions = 0;
        u32 semaphores = 0;
        bool is_on_semaphores = false;
    };

    struct Thread {
        Frontend frontend;
        Wait wait;
        Cycle may_issue = 0;
        std::array<Cycle, 10> leaves{};  // by Unit: when its last instruction leaves that pipeline
        Actor last;                      // of the last instruction to issue
        u64 issued = 0;
    };

    explicit Coprocessor(Core& core);

    void tick(Cycle now);
    void wake();
    bool push(u32 thread, u32 word, Place place);
    void use_semaphore(u32 index, bool posts);
    // Forgets whose turn it is and whatever a faulty kernel still held, so that no earlier work shows.
    void restart();

    // Whether none of the thread's instructions is left. If some are, its RISC-V is woken when they are done.
    bool is_done(u32 thread, Cycle now);
    bool is_executing(u32 thread, Cycle now) const;
    // The thread that holds this one up, if one does.
    std::optional<u32> awaited(u32 thread) const;

    Cycle due = kNever;
    std::array<Thread, kThreads> threads;
    std::array<u32, kSemaphores> semaphores{}, semaphore_limits{};
    u64 matrix_cycles = 0, vector_cycles = 0;  // of work

private:
    struct Unpacker {
        enum class Stage : u8 { kIdle, kNeedsBank, kMoving };
        Stage stage = Stage::kIdle;
        Cycle until = 0;  // the end of this stage, at the earliest
        u32 thread = 0;
        Actor actor;
        Unpack work;
        u32 rate = 0;  // in bytes a cycle, while it moves
    };

    const u8* read(u32 address, u32 size) override;
    u8* write(u32 address, u32 size) override;
    u32 load_register(u32 address) override;
    void store_register(u32 address, u32 value) override;
    u8* touch(u32 address, u32 size, bool writes);

    // Returns whether the cycle has come. If not, the coprocessor ticks then.
    bool has_come(Cycle cycle, Cycle now) {
        if (cycle > now && cycle < due) due = cycle;
        return cycle <= now;
    }
    void tick_unpacker(Unpacker& unpacker, Cycle now);
    void share_l1_ports(Cycle now);
    void tick_thread(u32 number, Cycle now);
    bool is_met(u32 number, Cycle now);
    std::optional<u32> unmet_semaphore(const Wait& wait) const;
    // These return false if the instruction must wait.
    bool issue(u32 number, u32 word, const Opcode& opcode, Cycle now);
    bool issue_matrix(u32 number, u32 word, const Opcode& opcode, Cycle now);
    bool issue_unpack(u32 number, u32 word, const Opcode& opcode, Cycle now);
    bool issue_sync(u32 number, u32 word);
    void tell(u32 word, const Opcode& opcode);
    bool has_banks(const Opcode& opcode) const;

    Core& core_;
    const Opcodes& opcodes_;
    Actor actor_;
    u32 first_ = 0;  // of the threads to have their turn
    bool has_changed_memory_ = false, has_macro_work_ = false;
    std::array<Cycle, 10> unit_free_{};
    std::array<Unpacker, 2> unpackers_;
    std::array<u32, 8> mutex_holders_{};  // one more than the thread
    std::array<Cycle, Dst::kRows / 8> dst_readable_{};
    // Until then, the matrix unit takes no other instruction than that one.
    Cycle excluding_until_ = 0;
    const Opcode* excluding_ = nullptr;

public:
    Backend backend;
};

}  // namespace sim

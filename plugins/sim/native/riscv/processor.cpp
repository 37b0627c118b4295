#include "riscv/processor.hpp"

#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

constexpr u32 kReturnAddress = 1;
constexpr u32 kFirmwareReach = 0x400;
constexpr u32 kDataCacheOff = 3;  // a bit of the CSR cfg0, which ttnn's firmware sets unless asked not to

constexpr u32 kHeartbeat = 0x1C;  // in an Ethernet core's L1

}  // namespace

Processor::Processor(Core& core, Role role)
    : role(role),
      core(core),
      sizes_(core.parts.processors[role < core.parts.processors.size() ? role : kWriter]),
      pipeline_(core.chip.board.riscv, sizes_.code_cache) {}

bool Processor::reaches_tensix() const { return role != kReader && core.kind == Tile::Kind::kTensix; }

const u32* Processor::code_at(u32 address, u32 size) const {
    if (core.l1.holds(address, size)) return &core.l1.words()[address / 4];
    const u32 offset = address - kInstructionRam;
    const bool is_in_ram = sizes_.code != 0 && core.instruction_ram.holds(offset, size);
    return is_in_ram ? &core.instruction_ram.words()[offset / 4] : nullptr;
}

void Processor::enter_kernel(u32 address, u32 caller) {
    returns_to = caller;
    entry = address;
    has_prepared_noc = {};
    if (std::exchange(is_code_stale_, false)) pipeline_.flush_code();
}

void Processor::start(u32 address, Cycle cycle) {
    pc = address & ~3U;
    calls = returns_to = 0;
    // Wormhole's firmware calls NCRISC's kernel by a reset, from a function that has saved its registers.
    if (pc >= kInstructionRam) {
        enter_kernel(pc, x[kReturnAddress]);
    } else {
        own = {};
    }
    x = {};
    configuration_ = core.chip.board.riscv.has_data_cache ? 0 : 1 << kDataCacheOff;
    has_started_ = false;
    state = State::kRunning;
    restart(cycle);
}

void Processor::halt() { retry_at(kNever, State::kReset); }

void Processor::restart(Cycle cycle) {
    if (state == State::kReset) return;
    pipeline_ = Pipeline(core.chip.board.riscv, sizes_.code_cache);
    resume(cycle);
}

void Processor::resume(Cycle cycle) {
    polling.note_effect();
    retry_at(cycle);
    core.wake(cycle);
}

void Processor::wake_if_changed(Cycle cycle) {
    if (const Polling::Watch* watch = polling.changed()) {
        const Cycle skipped = polling.skipped(*watch, parked_since_, cycle);
        pipeline_.delay(skipped);
        retry_at(parked_since_ + skipped);
        polling.begin_round(due);
        core.wake(due);
    }
}

bool Processor::retry_at(Cycle cycle, State as) {
    due = cycle;
    state = as;
    return false;
}

template <bool kTraces>
void Processor::run(Cycle cycle) {
    Cycle now = due;
    if (state == State::kParking) {
        if (polling.changed() == nullptr) {
            parked_since_ = now;
            retry_at(kNever, State::kParked);
            return;
        }
        state = State::kRunning;
        polling.begin_round(now);
    }
    const Cycle last = cycle + lead;
    Decoder& decoder = core.chip.decoder;
    auto& ready = pipeline_.ready;
    while (true) {
        if (pc / 16 != pipeline_.line) {
            if (pc < core.l1.size()) [[likely]] {
                line_ = &core.l1.words()[pc / 16 * 4];
                now = pipeline_.fetch(pc / 16, now);
            } else {
                line_ = code_at(pc & ~15U, 16);
                if (line_ == nullptr) stop(Blame::kProgram, "it ran on to %#x, which is outside L1", pc);
                pipeline_.line = pc / 16;
            }
        }
        const Instruction instruction = decoder.at(pc, line_[pc / 4 % 4]);
        now = std::max({now, ready[instruction.rs1], ready[instruction.rs2]});
        if (now > last) break;
        const Op op = instruction.op;
        const u32 a = x[instruction.rs1], b = x[instruction.rs2], address = a + instruction.immediate;
        if (is_arithmetic(op)) {
            x[instruction.rd] = compute(op, a, b + instruction.immediate);
            ready[instruction.rd] = 0;
            if constexpr (kTraces) origins->compute(instruction, x[instruction.rd]);
            if (op >= Op::kDiv) [[unlikely]] {
                now += Pipeline::divide(op, a, b) - 1;
            } else if (op >= Op::kMul) {
                ready[instruction.rd] = now + Pipeline::kMultiply;
                now += pipeline_.multiply() - 1;
            }
        } else if (is_branch(op) || op == Op::kJal || op == Op::kJalr) {
            const u32 from = pc;
            const bool is_taken = !is_branch(op) || compute(op, a, b) != 0;
            const u32 target = op == Op::kJalr ? address & ~1U : pc + (is_taken ? instruction.immediate : 4);
            if (target == returns_to && now > cycle) break;  // observers see a kernel's end in its own cycle
            now += 1 + jump(instruction, target, now);
            const bool goes_round = target <= from && op != Op::kJalr && instruction.rd == kSink;
            if (goes_round && polling.repeats(target, x, now)) {
                state = State::kParking;
                break;
            }
            continue;
        } else if ((op == Op::kLoad || op == Op::kStore) && address - kOwnMemory < own_bytes()) {
            use_own_memory<kTraces>(instruction, address, now);
        } else if (op == Op::kAuipc) {
            x[instruction.rd] = pc + instruction.immediate;
            ready[instruction.rd] = 0;
            if constexpr (kTraces) origins->of[instruction.rd] = 0;
        } else if (op == Op::kFence) {
            pipeline_.flush_data();
        } else if (now > cycle) {
            break;
        } else if (!use_shared(instruction, now) || state == State::kReset) {
            return;
        }
        pc += 4;
        ++now;
    }
    due = now;
}

template void Processor::run<false>(Cycle);
template void Processor::run<true>(Cycle);

template <bool kTraces>
[[gnu::always_inline]] inline void Processor::use_own_memory(const Instruction& instruction, u32 address,
                                                             Cycle now) {
    const u32 index = (address - kOwnMemory) / 4;
    const bool is_word = instruction.size == 4, is_in_table = address - table < table_bytes;
    u32& word = own[index];
    if (instruction.op == Op::kLoad) {
        const Origin origin = is_in_table ? core.observer->reads_table(*this, address - table) : 0;
        if constexpr (kTraces) {
            origins->of[instruction.rd] = !is_word ? 0 : is_in_table ? origin : origins->spilled[index];
        }
        x[instruction.rd] = loaded(instruction, address, word);
        pipeline_.ready[instruction.rd] = now + Pipeline::kHit;
        return;
    }
    const u32 after = stored(instruction.size, address, word, x[instruction.rs2]);
    if constexpr (kTraces) origins->spilled[index] = is_word ? origins->of[instruction.rs2] : 0;
    if (is_in_table && is_word && in_kernel())
        core.observer->writes_table(*this, address - table, after - word);
    polling.note_own_store(index, word, after);
    word = after;
}

// Returns the cycles that it loses.
[[gnu::always_inline]] inline Cycle Processor::jump(const Instruction& instruction, u32 target, Cycle now) {
    if ((target >= core.l1.size() && code_at(target, 4) == nullptr) || target % 4 != 0) [[unlikely]] {
        stop(Blame::kProgram, "it jumped to %#x, which is %s", target,
             target % 4 ? "misaligned" : "outside L1");
    }
    if (!is_branch(instruction.op)) {
        const bool is_indirect = instruction.op == Op::kJalr;
        CallTree& tree = core.chip.calls;
        x[instruction.rd] = pc + 4;
        pipeline_.ready[instruction.rd] = 0;
        if (origins != nullptr) origins->of[instruction.rd] = 0;
        if (!has_kernel()) {
            // The firmware calls nothing through a pointer but the kernel, which lies above it.
            if (is_indirect && instruction.rd != kSink && target > pc + kFirmwareReach)
                enter_kernel(target, pc + 4);
        } else if (is_indirect && target == returns_to) {
            if (core.observer != nullptr && has_started_) core.observer->ends(*this);
            if (std::exchange(has_started_, false)) kernel_end = now;
            calls = returns_to = 0;
        } else if (instruction.rd == kReturnAddress) {
            calls = tree.call(place());
        } else if (is_indirect && calls != 0 && target == tree.caller(calls).pc + 4) {
            calls = tree.caller(calls).calls;
        }
    }
    const Cycle lost = pipeline_.branch(pc, target);
    pc = target;
    return lost;
}

bool Processor::use_shared(const Instruction& instruction, Cycle now) {
    if (pc == slow_pc && pauses_left != 0) {
        if (--pauses_left % 2 != 0) return retry_at(now + kSlowCycles);
    }
    const u32 address = x[instruction.rs1] + instruction.immediate;
    switch (instruction.op) {
        case Op::kLoad: return load(instruction, address, now);
        case Op::kStore: return store(instruction, address, now);
        case Op::kTensix:
            polling.note_effect();
            return core.push(*this, 0, instruction.immediate) || retry_at(kNever, State::kBlocked);
        case Op::kAtomic: atomic(instruction, now); break;
        case Op::kCsr: use_csr(instruction, now); break;
        case Op::kBreak:
            stop(Blame::kProgram, bit(instruction.word, 20) ? "it ran ebreak, as a failed ASSERT does"
                                                            : "it ran ecall, which nothing answers");
        default: stop(Blame::kUndefined, "the RISC-V instruction %#010x", instruction.word);
    }
    if (origins != nullptr) origins->of[instruction.rd] = 0;
    return true;
}

bool Processor::load(const Instruction& instruction, u32 address, Cycle now) {
    const bool is_in_l1 = address < core.l1.size();
    const bool may_cache = is_in_l1 && !bit(configuration_, kDataCacheOff);
    const Cycle latency = !is_in_l1                                   ? core.load_cycles(address)
                          : may_cache && pipeline_.is_cached(address) ? Pipeline::kHit
                                                                      : core.parts.l1_load;
    if (const Cycle start = pipeline_.start_load(now, latency); start > now) return retry_at(start);
    if (may_cache) pipeline_.cache(address);

    Origin origin = 0;
    u32 value = 0;
    if (const u32* word = is_in_l1 ? &core.l1.words()[address / 4] : core.plain_register(address)) {
        if (core.observer != nullptr && in_kernel()) {
            const Origin of_address = origins != nullptr ? origins->of[instruction.rs1] : 0;
            origin = core.observer->loads(*this, address, instruction.size, of_address);
        }
        polling.note_load(word, address, now);
        value = *word;
    } else if (!core.load(*this, address, instruction.size, value)) {
        return retry_at(kNever, State::kBlocked);
    }
    x[instruction.rd] = loaded(instruction, address, value);
    pipeline_.ready[instruction.rd] = now + latency;
    if (origins != nullptr) origins->of[instruction.rd] = origin;
    if (!has_started_ && has_kernel()) prepare(address, x[instruction.rd], now);
    return true;
}

// After a load by a kernel that has not seen its go signal.
void Processor::prepare(u32 address, u32 value, Cycle now) {
    if (const u32 noc = (address - Core::kInterfaces) / Core::kInterfaceBytes; noc < 2)
        has_prepared_noc[noc] = true;
    if (!is_go(address, value)) return;
    if (core.chip.listener != nullptr) core.chip.listener->starts(*this);
    has_started_ = true;
    kernel_start = now;
    core.processors[kWriter].done_signal = address;
}

bool Processor::store(const Instruction& instruction, u32 address, Cycle now) {
    const u32 size = instruction.size, value = field(x[instruction.rs2], 0, 8 * size);
    const bool is_in_l1 = address < core.l1.size();
    if (is_in_l1) {
        if (const Cycle start = pipeline_.start_store(address, size, now); start > now)
            return retry_at(start);
    }
    if (core.observer != nullptr && in_kernel() && address < Core::kStreamsEnd) {
        const bool traces = origins != nullptr;
        core.observer->stores(*this, {address, size, value, traces ? origins->of[instruction.rs1] : 0,
                                      traces ? origins->of[instruction.rs2] : 0});
    }
    if (!is_in_l1) {
        polling.note_effect();
        return core.store(*this, address, size, value) || retry_at(kNever, State::kBlocked);
    }
    if (address == done_signal) last_signal = now;
    u32& word = core.l1.words()[address / 4];
    if (address == kHeartbeat && core.kind == Tile::Kind::kEthernet) {
        word = stored(size, address, word, value);
        polling.note_heartbeat();
    } else if (const u32 after = stored(size, address, word, value); after != word) {
        word = after;
        polling.note_effect();
        core.stir();
    } else {
        polling.note_load(&word, address, now);  // it would be an effect, once another had changed the word
    }
    return true;
}

void Processor::atomic(const Instruction& instruction, Cycle now) {
    constexpr std::array kOps{Op::kAdd, Op::kXor, Op::kOr,   Op::kAnd,
                              Op::kMin, Op::kMax, Op::kMinu, Op::kMaxu};
    const u32 address = x[instruction.rs1], operand = x[instruction.rs2], function = instruction.word >> 27;
    const bool is_swap = function == 1;
    if (!is_swap && function % 4 != 0)
        stop(Blame::kUndefined, "the RISC-V instruction %#010x", instruction.word);
    if (address >= core.l1.size()) stop(Blame::kUndefined, "an atomic at %#x, which is outside L1", address);
    u32& word = core.l1.words()[address / 4];
    const u32 before = word, after = is_swap ? operand : compute(kOps[function / 4], before, operand);
    if (core.observer != nullptr && in_kernel()) {
        const Origin origin = origins != nullptr ? origins->of[instruction.rs1] : 0;
        core.observer->loads(*this, address, 4, origin);
        core.observer->stores(*this, {address, 4, after, origin, 0});
    }
    after == before ? polling.note_load(&word, address, now) : polling.note_effect();
    word = after;
    x[instruction.rd] = before;
    pipeline_.ready[instruction.rd] = now + Pipeline::kAtomic;
    pipeline_.flush_data();
    core.stir();
}

void Processor::use_csr(const Instruction& instruction, Cycle now) {
    const u32 word = instruction.word, number = instruction.immediate, kind = field(word, 12, 2);
    const u32 operand = bit(word, 14) ? field(word, 15, 5) : x[instruction.rs1];
    const bool only_reads = kind != 1 && field(word, 15, 5) == 0;
    u32 value = configuration_;
    if (number == 0x7C0) {
        configuration_ = kind == 1 ? operand : kind == 2 ? value | operand : value & ~operand;
        pipeline_.flush_data();
    } else if (only_reads && ((number & ~0x80U) == 0xB00 || (number & ~0x80U) == 0xC00)) {  // the cycle count
        value = u32(now >> (bit(number, 7) ? 32 : 0));
    } else {
        stop(Blame::kLimit, "this use of the CSR %#x", number);
    }
    polling.note_effect();
    x[instruction.rd] = value;
    pipeline_.ready[instruction.rd] = 0;
}

}  // namespace sim

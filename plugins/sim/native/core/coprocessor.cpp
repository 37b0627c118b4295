#include "core/coprocessor.hpp"

#include <algorithm>

#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

constexpr u32 kDstWriteCycles = 5;  // a block of Dst cannot be read for four cycles after a write (Dst.md)
constexpr u32 kAddsToDst = 21;
constexpr u32 kMathOffsetWord = 1;                  // of a thread's configuration
constexpr ByArch<u32> kPackerBytesACycle{128, 16};  // Wormhole has four such packers (L1.md)
constexpr u32 kPackerPipelineCycles = 17;
constexpr u32 kMostSemaphore = 15;

// The conditions of STALLWAIT, as Blackhole numbers them.
enum Condition : u8 { kUnpacker0Busy = 1, kAFree = 5, kAValid = 7 };
constexpr std::array<std::pair<u32, Unit>, 6> kPipelines{{
    {0, Unit::kScalar},
    {3, Unit::kPacker},
    {4, Unit::kMatrix},
    {9, Unit::kMover},
    {11, Unit::kVector},
    {12, Unit::kConfig},
}};
constexpr u32 kDefaultConditions = 0x0F, kDefaultBlocks = 0x40, kAllBlocks = 0x1FF;

// Wormhole has a condition for each of its four packers where Blackhole has one, and none for configuration.
u32 conditions_of(u32 word, Arch arch) {
    if (arch == Arch::kBlackhole) return field(word, 0, 15);
    return field(word, 0, 3) | (field(word, 3, 4) != 0 ? 1 << 3 : 0) | field(word, 7, 8) << 4;
}

// UNPACR_Regular.md: 16 bytes a cycle, doubled by each step of the throttle. On Blackhole wide values go
// twice as fast again, which agrees with the measurements in tt-llk's issues 130 and 131.
u32 rate_of(const Unpack& work, Arch arch) {
    const bool is_doubled = arch == Arch::kBlackhole && work.throttle == 2 && work.value_bits >= 16;
    return is_doubled ? 128 : 16 << (work.throttle & 3);
}

// A 32-bit row takes two reads of Dst, and adding to L1 takes a read as well as the write.
Cycle packer_cycles(const Packed& packed, Arch arch) {
    const u32 writing = packed.bytes_written * (packed.accumulated ? 2 : 1) / kPackerBytesACycle[arch];
    return std::max({1U, packed.reads * (packed.read_32_bits ? 2 : 1), writing});
}

}  // namespace

Coprocessor::Coprocessor(Core& core)
    : core_(core), opcodes_(opcodes_of(core.chip.board.arch)), backend(core.chip.board.arch) {
    backend.bus = this;
    for (Thread& thread : threads) thread.frontend.arch = backend.arch();
}

void Coprocessor::restart() {
    first_ = 0;
    semaphores[kDstSemaphore] = 0;
    mutex_holders_ = {};
    backend.matrix = {};
    backend.packer.noise = {};
    for (Thread& thread : threads) thread.wait = {};
    for (Source& source : backend.sources) {
        source.banks[0].is_valid = source.banks[1].is_valid = false;
        source.matrix_bank = source.unpacker_bank;
    }
}

void Coprocessor::tell(u32 word, const Opcode& opcode) {
    if (core_.compute_observer != nullptr) core_.compute_observer->issues(actor_, word, opcode);
}

void Coprocessor::wake() {
    due = std::min(due, core_.chip.now() + 1);
    core_.wake(due);
}

bool Coprocessor::push(u32 thread, u32 word, Place place) {
    Frontend& frontend = threads[thread].frontend;
    if (opcodes_[word >> 24].name == nullptr) {
        stop(Blame::kProgram, "it pushed %#010x, which is no Tensix instruction", word);
    }
    if (!frontend.has_room()) return false;
    if (frontend.empty()) wake();
    frontend.push(word, place);
    return true;
}

void Coprocessor::tick(Cycle now) {
    due = kNever;
    core_.chip.acting = &actor_;
    for (Unpacker& unpacker : unpackers_) {
        if (unpacker.stage != Unpacker::Stage::kIdle) tick_unpacker(unpacker, now);
    }
    for (u32 turn = 0, number = first_; turn < kThreads; ++turn, number = number == 2 ? 0 : number + 1) {
        const Thread& thread = threads[number];
        if (!thread.frontend.empty() || thread.wait.blocks != 0) tick_thread(number, now);
    }
    if (has_macro_work_) [[unlikely]] {
        if (unit_free_[u8(Unit::kVector)] <= now) idle_vector(backend, now);
        has_macro_work_ = has_scheduled(backend);
        due = now + 1;
    }
    core_.chip.acting = nullptr;
    if (has_changed_memory_) {
        has_changed_memory_ = false;
        core_.stir();
    }
}

void Coprocessor::tick_unpacker(Unpacker& unpacker, Cycle now) {
    if (!has_come(unpacker.until, now)) return;
    actor_ = unpacker.actor;
    if (unpacker.stage == Unpacker::Stage::kNeedsBank) {
        if (!has_bank(backend, unpacker.work)) return;
        if (core_.compute_observer != nullptr) core_.compute_observer->unpacks(actor_, unpacker.work);
        move_data(backend, unpacker.work);
        unpacker.stage = Unpacker::Stage::kMoving;
        unpacker.rate = rate_of(unpacker.work, backend.arch());
        unpacker.until = now + (unpacker.work.bytes + unpacker.rate - 1) / unpacker.rate;
        if (backend.is_wormhole()) share_l1_ports(now);
        if (!has_come(unpacker.until, now)) return;
    }
    finish_unpack(backend, unpacker.work);
    unpacker.stage = Unpacker::Stage::kIdle;
    if (backend.is_wormhole()) share_l1_ports(now);
    core_.unblock(Role(kUnpack + unpacker.thread));
    due = now + 1;
}

// While both of Wormhole's unpackers want more than 16 bytes a cycle, each gets half (UNPACR_Regular.md).
void Coprocessor::share_l1_ports(Cycle now) {
    const auto is_moving = [now](const Unpacker& each) {
        return each.stage == Unpacker::Stage::kMoving && each.until > now;
    };
    const bool both_want_more = std::ranges::all_of(
        unpackers_, [&](const Unpacker& each) { return is_moving(each) && each.work.throttle != 0; });
    for (Unpacker& unpacker : unpackers_) {
        if (!is_moving(unpacker)) continue;
        const u32 rate = rate_of(unpacker.work, Arch::kWormhole) / (both_want_more ? 2 : 1);
        unpacker.until = now + ((unpacker.until - now) * unpacker.rate + rate - 1) / rate;
        unpacker.rate = rate;
        has_come(unpacker.until, now);
    }
}

void Coprocessor::tick_thread(u32 number, Cycle now) {
    Thread& thread = threads[number];
    // A wait still blocks in the cycle in which it is found to be over.
    const u32 blocks = thread.wait.blocks;
    if (blocks != 0 && is_met(number, now)) {
        thread.wait.blocks = 0;
        due = now + 1;
    }
    if (thread.frontend.empty() || !has_come(thread.may_issue, now)) return;
    const Pushed& next = thread.frontend.next();
    const Opcode& opcode = opcodes_[next.word >> 24];
    if ((opcode.blocked_by & blocks) != 0 || blocks == kAllBlocks) return;
    actor_ = {&core_.processors[kUnpack + number], next.place};
    if (!issue(number, next.word, opcode, now)) return;
    Cycle& leaves = thread.leaves[u8(opcode.unit)];
    leaves = std::max(leaves, now + opcode.latency);
    thread.last = actor_;
    ++thread.issued;
    const bool may_free = next.is_last || thread.frontend.is_expanding_macro();
    thread.frontend.pop();
    if (may_free) core_.unblock(Role(kUnpack + number));
    due = now + 1;
}

bool Coprocessor::issue(u32 number, u32 word, const Opcode& opcode, Cycle now) {
    const Unit unit = opcode.unit;
    Cycle& free = unit_free_[u8(unit)];
    Cycle cycles = opcode.cycles;
    const bool is_shared = unit != Unit::kNone && unit != Unit::kCounters && unit != Unit::kSync &&
                           unit != Unit::kUnpacker && word >> 24 != kSetThreadConfig;
    if (is_shared && !has_come(free, now)) {
        if (free == now + 1) first_ = number;  // another thread was first in this cycle
        return false;
    }
    switch (unit) {
        case Unit::kMatrix:
            if (!issue_matrix(number, word, opcode, now)) return false;
            break;
        case Unit::kVector:
            if (vector_must_wait(backend, word, now)) return has_come(now + 1, now);
            tell(word, opcode);
            execute_vector(backend, number, word, now);
            has_macro_work_ = has_scheduled(backend);
            vector_cycles += (opcode.traits & Opcode::kIsUpkeep) == 0 ? 1 : 0;
            break;
        case Unit::kUnpacker: return issue_unpack(number, word, opcode, now);
        case Unit::kPacker: {
            const Packed packed = execute_packer(backend, number, word);
            if (core_.compute_observer != nullptr && packed.first_row) {
                core_.compute_observer->has_packed(actor_, *packed.first_row);
            }
            cycles = packer_cycles(packed, backend.arch());
            threads[number].leaves[u8(unit)] = now + cycles + kPackerPipelineCycles;
            break;
        }
        case Unit::kScalar:
            if (!execute_scalar(backend, number, word)) return has_come(now + cycles, now);
            if ((opcode.traits & Opcode::kReadsTwoGprs) != 0 && !bit(word, 23)) {
                cycles += field(word, 2, 4) != field(word, 8, 4) ? 1 : 0;
            }
            tell(word, opcode);
            threads[number].may_issue = now + cycles;
            break;
        case Unit::kCounters:
            (word >> 24 == kSetValid ? execute_matrix : execute_counters)(backend, number, word);
            break;
        case Unit::kConfig:
            tell(word, opcode);
            execute_config(backend, number, word);
            if ((opcode.traits & Opcode::kHoldsThread) != 0) threads[number].may_issue = now + opcode.latency;
            break;
        case Unit::kMover: execute_mover(backend, number, word); break;
        case Unit::kSync:
            if (word >> 24 >= kSemaphoreInit) tell(word, opcode);
            return issue_sync(number, word);
        case Unit::kNone:
            if (word >> 24 == kNop || word >> 24 == kResourceDeclare) break;
            stop(Blame::kUndefined, "the word %#010x in a macro or a replay", word);
    }
    if (is_shared) free = now + cycles;
    return true;
}

bool Coprocessor::has_banks(const Opcode& opcode) const {
    return ((opcode.traits & Opcode::kNeedsA) == 0 || backend.sources[0].matrix_has_bank()) &&
           ((opcode.traits & Opcode::kNeedsB) == 0 || backend.sources[1].matrix_has_bank());
}

bool Coprocessor::issue_matrix(u32 number, u32 word, const Opcode& opcode, Cycle now) {
    if (!has_banks(opcode) || (&opcode != excluding_ && !has_come(excluding_until_, now))) return false;
    const u32 row = word + backend.config.threads[number][kMathOffsetWord] + backend.rwcs[number].dst;
    Cycle& readable = dst_readable_[row % Dst::kRows / 8];
    const u32 reading = Opcode::kReadsDst | (bit(word, kAddsToDst) ? Opcode::kMayReadDst : 0);
    if ((opcode.traits & reading) != 0 && !has_come(readable, now)) return false;
    if ((opcode.traits & Opcode::kWritesDst) != 0) readable = now + kDstWriteCycles;
    if (opcode.excludes != 0) {
        excluding_ = &opcode;
        excluding_until_ = now + 1 + opcode.excludes;
    }
    matrix_cycles += (opcode.traits & Opcode::kIsUpkeep) == 0 ? opcode.cycles : 0;
    tell(word, opcode);
    execute_matrix(backend, number, word);
    return true;
}

// The thread waits while the unpacker works out the address.
bool Coprocessor::issue_unpack(u32 number, u32 word, const Opcode& opcode, Cycle now) {
    Unpacker& unpacker = unpackers_[field(word, 23, 1)];
    if (unpacker.stage != Unpacker::Stage::kIdle) return false;
    unpacker = {Unpacker::Stage::kNeedsBank, now + opcode.cycles, number, actor_,
                start_unpack(backend, number, word)};
    threads[number].may_issue = unpacker.until;
    return true;
}

bool Coprocessor::issue_sync(u32 number, u32 word) {
    const u32 opcode = word >> 24, selected = field(word, 2, kSemaphores);
    const u32 blocks = field(word, 15, 9) == 0 ? kDefaultBlocks : field(word, 15, 9);
    if (opcode == kSemaphoreWait && (word & 3) != 0) {
        threads[number].wait = {blocks, word & 3, selected, true};
    } else if (opcode == kStallWait || opcode == kSemaphoreWait) {
        const u32 conditions = opcode == kStallWait ? conditions_of(word, backend.arch()) : 0;
        threads[number].wait = {blocks, conditions == 0 ? kDefaultConditions : conditions};
    } else if (opcode == kMutexGet || opcode == kMutexRelease) {
        const u32 index = field(word, 0, 16);
        if (index == 1 || index >= mutex_holders_.size()) return false;  // for ever, as on the chip
        u32& holder = mutex_holders_[index];
        if (holder != 0 && holder != number + 1) return opcode == kMutexRelease;
        holder = opcode == kMutexGet ? number + 1 : 0;
    } else if (opcode >= kSemaphoreInit && opcode <= kSemaphoreGet) {
        for (u32 index = 0; index < kSemaphores; ++index) {
            if (!bit(selected, index)) continue;
            if (opcode == kSemaphoreInit) {
                semaphores[index] = field(word, 16, 4);
                semaphore_limits[index] = field(word, 20, 4);
            } else {
                use_semaphore(index, opcode == kSemaphorePost);
            }
        }
        has_changed_memory_ = true;
    } else {
        stop(Blame::kLimit, "the %s instruction", opcodes_[opcode].name);
    }
    return true;
}

void Coprocessor::use_semaphore(u32 index, bool posts) {
    u32& value = semaphores[index];
    value = posts ? std::min(value + 1, kMostSemaphore) : std::max(value, 1U) - 1;
}

std::optional<u32> Coprocessor::unmet_semaphore(const Wait& wait) const {
    for (u32 rest = wait.semaphores; rest != 0; rest &= rest - 1) {
        const u32 index = std::countr_zero(rest), value = semaphores[index];
        const bool is_empty = bit(wait.conditions, 0) && value == 0;
        if (is_empty || (bit(wait.conditions, 1) && value >= semaphore_limits[index])) return index;
    }
    return std::nullopt;
}

bool Coprocessor::is_met(u32 number, Cycle now) {
    const Thread& thread = threads[number];
    if (thread.wait.is_on_semaphores) return !unmet_semaphore(thread.wait);
    const u32 conditions = thread.wait.conditions;
    for (u32 side = 0; side < 2; ++side) {
        const Unpacker& unpacker = unpackers_[side];
        const bool is_busy = unpacker.stage != Unpacker::Stage::kIdle && unpacker.thread == number;
        if ((bit(conditions, kUnpacker0Busy + side) && is_busy) ||
            (bit(conditions, kAFree + side) && !backend.sources[side].unpacker_has_bank()) ||
            (bit(conditions, kAValid + side) && !backend.sources[side].matrix_has_bank())) {
            return false;
        }
    }
    return std::all_of(kPipelines.begin(), kPipelines.end(), [&](const auto& pipeline) {
        const bool is_scheduled = pipeline.second == Unit::kVector && vector_is_busy(backend);
        return !bit(conditions, pipeline.first) ||
               (has_come(thread.leaves[u8(pipeline.second)], now) && !is_scheduled);
    });
}

bool Coprocessor::is_done(u32 thread, Cycle now) {
    const auto is_its = [thread](const Unpacker& each) {
        return each.stage != Unpacker::Stage::kIdle && each.thread == thread;
    };
    if (!threads[thread].frontend.empty() || is_its(unpackers_[0]) || is_its(unpackers_[1])) return false;
    const Cycle last = *std::max_element(threads[thread].leaves.begin(), threads[thread].leaves.end());
    if (last > now) core_.unblock_at(Role(kUnpack + thread), last);
    return last <= now;
}

bool Coprocessor::is_executing(u32 thread, Cycle now) const {
    if (thread == kPackThread) return unit_free_[u8(Unit::kPacker)] > now + 1;
    const auto is_working = [now](const Unpacker& each) {
        return each.stage != Unpacker::Stage::kIdle && each.until > now;
    };
    return thread == kUnpackThread && (is_working(unpackers_[0]) || is_working(unpackers_[1]));
}

std::optional<u32> Coprocessor::awaited(u32 thread) const {
    const Wait& wait = threads[thread].wait;
    const Frontend& frontend = threads[thread].frontend;
    const Opcode& next = opcodes_[frontend.empty() ? kNop : frontend.next().word >> 24];
    if ((next.blocked_by & wait.blocks) != 0) {
        if (wait.is_on_semaphores) {
            const std::optional<u32> index = unmet_semaphore(wait);
            if (!index) return std::nullopt;
            return thread != kMathThread     ? kMathThread
                   : *index == kDstSemaphore ? kPackThread
                                             : kUnpackThread;
        }
        for (u32 side = 0; side < 2; ++side) {
            const Source& source = backend.sources[side];
            if (thread != kMathThread && bit(wait.conditions, kAFree + side) && !source.unpacker_has_bank()) {
                return kMathThread;
            }
            if (thread != kUnpackThread && bit(wait.conditions, kAValid + side) &&
                !source.matrix_has_bank()) {
                return kUnpackThread;
            }
        }
    }
    if (thread == kMathThread && !has_banks(next)) return kUnpackThread;
    const bool has_work =
        unpackers_[0].stage != Unpacker::Stage::kIdle || unpackers_[1].stage != Unpacker::Stage::kIdle;
    if (thread == kUnpackThread && has_work && !is_executing(thread, core_.chip.now())) return kMathThread;
    return std::nullopt;
}

u8* Coprocessor::touch(u32 address, u32 size, bool writes) {
    if (!core_.l1.holds(address, size)) {
        stop(Blame::kProgram, "a Tensix unit %s %u bytes at %#x, past the end of L1",
             writes ? "writes" : "reads", size, address);
    }
    if (core_.observer != nullptr && size != 0) core_.observer->unit_touches(actor_, address, size, writes);
    has_changed_memory_ |= writes;
    return core_.l1.bytes() + address;
}

const u8* Coprocessor::read(u32 address, u32 size) { return touch(address, size, false); }

u8* Coprocessor::write(u32 address, u32 size) { return touch(address, size, true); }

u32 Coprocessor::load_register(u32 address) { return core_.read_register(address); }

void Coprocessor::store_register(u32 address, u32 value) {
    if (core_.observer != nullptr) core_.observer->unit_stores(actor_, address, value);
    core_.write_register(address, value);
}

}  // namespace sim

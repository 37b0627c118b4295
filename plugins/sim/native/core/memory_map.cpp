// A core's addresses beyond L1 ("Memory map" in BabyRISCV/README.md).
#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

struct Region {
    u32 start, bytes;
    constexpr bool has(u32 address) const { return address - start < bytes; }
};

constexpr Region kClockGates{0xFFB11024, 8}, kTdma{Tdma::kRegisters, 0x1000}, kControl{0xFFB12000, 0x1000};
constexpr Region kOwnMemories{0xFFB14000, 0xA000};  // like Dst, only Blackhole maps these
constexpr Region kNoc{Core::kInterfaces, 2 * Core::kInterfaceBytes};
constexpr Region kStreamRegisters{Core::kStreams, Core::kStreamsEnd - Core::kStreams};
constexpr Region kMacroWords{Core::kMacroConfig, 36}, kDst{0xFFBD8000, 0x8000}, kGprs{0xFFE00000, 0x1000};
constexpr Region kInstructionPorts{0xFFE40000, 0x30000}, kSyncChecks{0xFFE80004, 8};
constexpr Region kSemaphores{Core::kTensixSemaphores, 4 * Coprocessor::kSemaphores};
constexpr Region kMailboxes{0xFFEC0000, 0x4000}, kConfig{Core::kTensixConfig, 0x10000};
constexpr u32 kPcBuffers = 0xFFE80000, kInterrupts = 0xFFB13000;

// Offsets among the control registers.
constexpr u32 kSoftReset = 0x1B0, kClockLow = 0x1F0, kClockHigh = 0x1F4, kClockLatched = 0x1F8;
constexpr u32 kConfigAddress = 0x58, kConfigData = 0x78, kArrayCommand = 0x64, kArrayData = 0x6C;
constexpr u32 kDstArray = 2;  // the command's fields are those of ckernel_debug.h
constexpr std::array<Region, 4> kDebugOutputs{{{0x5C, 4}, {kArrayData, 4}, {0xA8, 4}, {0x100, 0x28}}};

// Six words say where RISC-Vs start: among Blackhole's control registers, or in Wormhole's configuration.
constexpr u32 kStartsInControl = 0x228 / 4, kStartsInConfig = 158;
struct ResetRule {
    u32 bit, usual_start, start_word, override_word, override_bit;
};
constexpr std::array<ResetRule, kProcessors> kResets{{
    {11, 0, 0, 0, 0},
    {18, 0x12000, 4, 5, 0},
    {12, 0x6000, 0, 3, 0},
    {13, 0xA000, 1, 3, 1},
    {14, 0xE000, 2, 3, 2},
}};

constexpr u32 kSpaceBits = 17;

u32 mailbox_of(const Processor& processor) { return processor.is_compute() ? processor.role - 1 : 0; }

}  // namespace

bool Core::is_wormhole() const { return chip.board.arch == Arch::kWormhole; }

Cycle Core::load_cycles(u32 address) const {
    if (kOwnMemories.has(address)) return parts.l1_load;
    if (address >= kPcBuffers && address < kConfig.start) return 3;
    return (kTdma.has(address) && !is_wormhole()) || address >= kStreamsEnd ? 4 : 7;
}

void Core::refuse(const char* access, u32 address) {
    if (kTdma.has(address) || kControl.has(address) || kNoc.has(address) ||
        Region{kInterrupts, 0x1000}.has(address) || Region{kPcBuffers, 0x30000}.has(address)) {
        stop(Blame::kLimit, "a %s the register at %#x", access, address);
    }
    stop(Blame::kProgram, "a %s %#x finds no memory there", access, address);
}

const u32* Core::plain_register(u32 address) const {
    if (kStreamRegisters.has(address)) return &streams_.words()[(address - kStreams) / 4];
    if (kNoc.has(address)) return interfaces[field(address, 16, 1)].word(address % kInterfaceBytes);
    if (address == Tdma::kStatus && is_wormhole()) return &tdma_.status;
    return kSemaphores.has(address) ? &coprocessor.semaphores[(address - kSemaphores.start) / 4] : nullptr;
}

u32* Core::own_memory_at(u32 address) {
    Processor& owner = processors[(address - kOwnMemories.start) / 0x2000];
    return &owner.own[address % owner.own_bytes() / 4];
}

u32* Core::gpr(const Processor& processor, u32 address) {
    const u32 index = (address - kGprs.start) / 4;
    const u32 thread = processor.is_compute() ? processor.role - kUnpack : index / 64;
    if (thread >= kThreads || (processor.is_compute() && index >= 64)) refuse("use of", address);
    return &coprocessor.backend.gprs[thread][index % 64];
}

u32 Core::read_register(u32 address) {
    if (const u32* word = plain_register(address)) return *word;
    if (kOwnMemories.has(address) && !is_wormhole()) return *own_memory_at(address);
    if (kClockGates.has(address)) return 0;
    const u32 offset = (address & ~3U) - kControl.start;
    const Backend& backend = coprocessor.backend;
    if (offset == kConfigData) return load_config(backend, 4 * field(control_[kConfigAddress / 4], 0, 11), 4);
    if (const u32 command = control_[kArrayCommand / 4]; offset == kArrayData && command >> 16 == kDstArray) {
        const auto& row = backend.dst.bits[field(command, 0, 10)];
        const u32 column = 2 * field(command, 12, 3);
        return row[column] | u32(row[column + 1]) << 16;
    }
    const auto is_it = [offset](const Region& output) { return output.has(offset); };
    if (!kControl.has(address) || std::any_of(kDebugOutputs.begin(), kDebugOutputs.end(), is_it)) {
        refuse("load from", address);
    }
    if (offset == kClockLow) control_[kClockLatched / 4] = chip.now() >> 32;
    return offset == kClockLow ? chip.now() : offset == kClockHigh ? chip.now() >> 32 : control_[offset / 4];
}

void Core::write_register(u32 address, u32 value) {
    if (kStreamRegisters.has(address)) {
        write_stream(address - kStreams, value);
    } else if (kNoc.has(address)) {
        if (!interfaces[field(address, 16, 1)].write(address % kInterfaceBytes, value))
            refuse("store to", address);
    } else if (address == kControl.start + kSoftReset) {
        follow_reset(value);
    } else if (kControl.has(address)) {
        control_[(address - kControl.start) / 4] = value;
    } else if (address >= Tdma::kRegisters && address <= Tdma::kStatus && is_wormhole()) {
        tdma_.write(*this, address, value);
    } else if (kOwnMemories.has(address) && !is_wormhole()) {
        *own_memory_at(address) = value;
        Processor& owner = processors[(address - kOwnMemories.start) / 0x2000];
        if (owner.state == Processor::State::kParked) retry(owner);
    } else if (!kClockGates.has(address)) {
        refuse("store to", address);
    }
}

// As long as it moves no message, only two of a stream's registers do more than hold a value.
void Core::write_stream(u32 offset, u32 value) {
    u32* const stream = &streams_.words()[offset / kStreamBytes * kStreamBytes / 4];
    const u32 index = offset % kStreamBytes / 4;
    stream[index] = value;
    u32& space = stream[registers.stream_space];
    if (index == registers.stream_size) space = field(value, 0, kSpaceBits);
    if (index == registers.stream_space_update) space = field(space + (value >> 6), 0, kSpaceBits);
    stir();
}

u32 Core::start_address(Role role) const {
    const ResetRule& rule = kResets[role];
    const auto word = [this](u32 index) {
        return is_wormhole() ? load_config(coprocessor.backend, 4 * (kStartsInConfig + index), 4)
                             : control_[kStartsInControl + index];
    };
    const bool is_moved = role != kWriter && bit(word(rule.override_word), rule.override_bit);
    return is_moved ? word(rule.start_word) : rule.usual_start;
}

void Core::follow_reset(u32 held) {
    control_[kSoftReset / 4] = held;
    for (Processor& processor : processors) {
        if (bit(held, kResets[processor.role].bit) || processor.role >= parts.processors.size()) {
            processor.halt();
        } else if (processor.state == Processor::State::kReset) {
            processor.start(start_address(processor.role), chip.now() + 1);
        }
    }
}

bool Core::push(Processor& processor, u32 port, u32 word) {
    if (!processor.reaches_tensix() || (processor.is_compute() && port != 0)) {
        stop(Blame::kProgram, "it pushed %#010x to a Tensix thread that it cannot reach", word);
    }
    if (!coprocessor.push(processor.is_compute() ? processor.role - kUnpack : port, word, processor.place()))
        return false;
    if (is_compute_observed(processor)) compute_observer->pushes(processor.actor(), word);
    return true;
}

bool Core::load(Processor& processor, u32 address, u32 size, u32& value) {
    const u32 thread = processor.role - kUnpack, aligned = address & -size, shift = 8 * (aligned & 3);
    processor.polling.note_effect();
    if (!processor.reaches_tensix() || address < kStreamsEnd) {
        value = read_register(address);
    } else if (kSyncChecks.has(address) && processor.is_compute()) {
        return address < kSyncChecks.start + 4 ? coprocessor.is_done(thread, chip.now())
                                               : !coprocessor.threads[thread].frontend.is_expanding_macro();
    } else if (kGprs.has(address)) {
        value = *gpr(processor, address);
    } else if (kConfig.has(address)) {
        value = load_config(coprocessor.backend, aligned - kConfig.start, size) << shift;
    } else if (kDst.has(address) && processor.is_compute() && !is_wormhole()) {
        value = load_dst(coprocessor.backend, thread, aligned - kDst.start, size) << shift;
    } else if (kMailboxes.has(address)) {
        const u32 sender = field(address, 12, 2);
        Ring<u32, 4>& mailbox = mailboxes_[sender][mailbox_of(processor)];
        if (bit(address, 2)) {
            value = mailbox.empty() ? 0 : 1;
            return true;
        }
        if (mailbox.empty()) return false;
        value = mailbox.pop();
        unblock(Role(sender + 1));
    } else {
        refuse("load from", address);
    }
    return true;
}

bool Core::store(Processor& processor, u32 address, u32 size, u32 value) {
    const u32 thread = processor.role - kUnpack, aligned = address & -size;
    if (is_compute_observed(processor) && (kMacroWords.has(address) || kConfig.has(address))) {
        compute_observer->configures(processor.actor(), address);
    }
    if (!processor.reaches_tensix() || address < kStreamsEnd) {
        write_register(address & ~3U,
                       size == 4 ? value : stored(size, address, read_register(address), value));
    } else if (kInstructionPorts.has(address)) {
        return push(processor, field(address, 16, 2), value);
    } else if (kSemaphores.has(address)) {
        coprocessor.use_semaphore((address - kSemaphores.start) / 4, !bit(value, 0));
        coprocessor.wake();
        stir();
    } else if (kGprs.has(address)) {
        *gpr(processor, address) = stored(size, address, *gpr(processor, address), value);
    } else if (kConfig.has(address)) {
        store_config(coprocessor.backend, aligned - kConfig.start, size, value);
        const bool flushes = address == kConfig.start + 4 * registers.flush_code;  // for each program
        for (Processor& each : processors) {
            if (flushes && bit(value, each.role == kReader ? 4 : mailbox_of(each)))
                each.flush_code(processor);
        }
    } else if (kMacroWords.has(address) && processor.is_compute()) {
        coprocessor.threads[thread].frontend.macro_config[(address - kMacroWords.start) / 4] = value;
    } else if (kDst.has(address) && processor.is_compute() && !is_wormhole()) {
        store_dst(coprocessor.backend, thread, aligned - kDst.start, size, value);
    } else if (kMailboxes.has(address)) {
        auto& own = mailboxes_[mailbox_of(processor)];
        const u32 receiver = field(address, 12, 2);
        if (own[receiver].full()) return false;
        own[receiver].push(value);
        unblock(Role(receiver + 1));
    } else if (!kSyncChecks.has(address)) {
        refuse("store to", address);
    }
    return true;
}

}  // namespace sim

#include "observe/sanitizer/setup.hpp"

#include "tensix/matrix/fields.hpp"

namespace sim {
namespace {

enum Number : u8 {
    kPackRows = 0x41,
    kUnpackRows = 0x42,
    kWriteThcon = 0x48,
    kLoadRow = 0x70,
    kLoadConstant = 0x71,
    kStoreRow = 0x72,
    kLookUp = 0x73,
    kConfigureVector = 0x91,
    kRunMacro = 0x93,
    kLookUpFp32 = 0x95,
    kWriteConfig = 0xB0,
};

// Words that compute_kernel_hw_startup writes and no init does: the second of unpacker 0's tile descriptor,
// and the first of the packer's settings.
constexpr ByArch<std::array<u32, kThreads>> kStartWords{{65, ~0U, 68}, {53, ~0U, 56}};
constexpr ByArch<u32> kEdgeMaskWord{24, 20}, kUnpackerModeWord{72, 60};
constexpr u32 kFirstSequence = 4;

bool is_constant(u32 reg) { return reg >= 12 && reg <= 14; }  // the programmable ones
bool has_three_operands(u32 number) { return (number >= 0x84 && number <= 0x86) || number == 0x98; }
bool has_source(u32 number) {
    return (number >= 0x76 && number <= 0x86) || number == 0x89 || number == 0x8D || number == 0x8E ||
           number == 0x90 || number == 0x92 || number == 0x94 || number >= 0x96;
}

}  // namespace

void Setup::stores(const Actor& actor, u32 address) {
    if (address - Core::kMacroConfig < 36) threads_[actor.processor->role - kUnpack].macro = actor;
    if (address >= Core::kTensixConfig)
        configures(actor, (address - Core::kTensixConfig) / 4 % Config::kUsedWords[backend_.arch()]);
}

void Setup::configures(const Actor& actor, u32 word) {
    const u32 thread = actor.processor->role - kUnpack;
    threads_[thread].is_started |= word == kStartWords[backend_.arch()][thread];
}

// Of the configuration.
std::optional<u32> Setup::word_written_by(u32 instruction) const {
    if (instruction >> 24 == kWriteConfig) return field(instruction, 0, 11);
    if (instruction >> 24 != kWriteThcon || bit(instruction, 21)) return std::nullopt;
    return Config::kFirstThconWord[backend_.arch()] + field(instruction, 6, 10);
}

void Setup::pushes(const Actor& actor, u32 word) {
    Thread& thread = threads_[actor.processor->role - kUnpack];
    const u32 number = word >> 24;
    const bool is_dst_sync = bit(word, 2 + Coprocessor::kDstSemaphore);
    if (number == kSemaphoreInit && is_dst_sync) thread.is_started = true;
    if (number == kWriteConfig) configures(actor, field(word, 0, 11));
    if (number == kMop || number == kPackRows || number == kUnpackRows ||
        (number == kSemaphoreWait && is_dst_sync)) {
        needs_start(actor);
    }
    if (number == kMop) relies(actor, "macro", thread.macro);
    if (number != kReplay) return;
    const u32 first = field(word, 14, 5);
    if (!bit(word, 0)) return relies(actor, "replay", thread.replay[first]);
    for (u32 index = 0; index < field(word, 4, 6); ++index) thread.replay[(first + index) % 32] = actor;
}

// Each thread finds it at its own first use, in any order.
void Setup::needs_start(const Actor& actor) {
    if (std::exchange(threads_[actor.processor->role - kUnpack].is_started, true)) return;
    is_spoilt_ = true;
    findings_.faults.add({"no_startup", actor}, [] {
        return join(
            "uses the compute units at {0} as an earlier kernel left them. Call "
            "compute_kernel_hw_startup() once, before all else");
    });
}

void Setup::issues(const Actor& actor, u32 word, const Opcode& opcode) {
    if (opcode.unit == Unit::kVector) issues_vector(actor, word);
    const std::optional<u32> written = word_written_by(word);
    if (written == kEdgeMaskWord[backend_.arch()]) edge_masks_ = actor;
    if (written == kUnpackerModeWord[backend_.arch()]) unpacker_mode_ = actor;
    const u32 modifier = field(word, 16, 8) - matrix::kDstSteps[backend_.arch()];
    if (word >> 24 == kSetThreadConfig && modifier < 8)
        threads_[actor.processor->role - kUnpack].modifiers[modifier] = actor;
}

void Setup::issues_vector(const Actor& actor, u32 word) {
    const u32 number = word >> 24;
    if (number == kConfigureVector) vector_words_[field(word, 4, 4)] = actor;
    if (number == kLoadConstant && field(word, 20, 4) == 0) table_ = actor;
    if (number == kLookUp || number == kLookUpFp32) relies(actor, "constant", table_);
    if (number == kRunMacro) relies(actor, "constant", vector_words_[kFirstSequence + field(word, 22, 2)]);
    if (number == kLoadRow || number == kStoreRow || number == kRunMacro) {
        const u32 thread = actor.processor->role - kUnpack;
        const Actor& setter = threads_[thread].modifiers[address_modifier_of(backend_, thread, word)];
        if (setter.processor == nullptr) relies(actor, "modifier", setter);
    }
    for (u32 operand = 0; operand < (has_three_operands(number) ? 3
                                     : has_source(number)       ? 1
                                                                : 0);
         ++operand) {
        const u32 reg = field(word, 8 + 4 * operand, 4);
        if (is_constant(reg)) relies(actor, "constant", vector_words_[reg]);
    }
}

void Setup::converts(const Actor& actor, u32 format, const Buffer& buffer) {
    if (!buffer.is_shared) relies(actor, "format", {}, buffer.index, format);
}

// Cores that run one kernel rely on the same things, so the first speaks for all.
void Setup::relies(const Actor& actor, const char* kind, const Actor& setter, i32 buffer, i32 format) {
    if (is_spoilt_) return;
    const Kernel* const kernel = tracker_.kernels[actor.processor->role];
    if (!findings_.known_uses.insert({actor.place, setter.place, kernel, buffer * 256 + format}).second)
        return;
    findings_.uses.push_back({.kind = kind,
                              .actors = {actor, setter},
                              .buffer = buffer,
                              .format = format,
                              .order = findings_.found++});
}

}  // namespace sim

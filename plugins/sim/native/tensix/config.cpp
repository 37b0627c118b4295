// The configuration unit (BackendConfiguration.md, and the pages of its instructions).
#include <algorithm>
#include <bit>

#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

enum Opcode : u8 {
    kWrcfg = 0xB0,
    kRdcfg,
    kSetc16,
    kRmwcib0,
    kRmwcib1,
    kRmwcib2,
    kRmwcib3,
    kStreamwrcfg,
    kCfgshiftmask,
};

// Words of a bank.
constexpr u32 kStateReset = 4, kScratch = 209;
constexpr ByArch<u32> kRandomSeed{186, 164};
// Words of a thread.
constexpr u32 kStreamSelect = 59;

constexpr u32 kStreamRegisters = 0xFFB40000, kStreamSize = 0x1000;
// A RISC-V sees the two banks, on Blackhole a third that writes to both, and then the threads' words.
constexpr u32 kBothBanks = 2;
constexpr ByArch<u32> kBanksSeen{3, 2}, kThreadWordSpacing{1, 4};

u32 checked(const Backend& backend, u32 index, const char* instruction) {
    if (index >= Config::kUsedWords[backend.arch()]) {
        stop(Blame::kUndefined, "%s of word %u, past the end of the configuration", instruction, index);
    }
    return index;
}

void set_thread_word(Backend& backend, u32 thread, u32 index, u16 value) {
    if (index >= Config::kUsedThreadWords[backend.arch()]) {
        stop(Blame::kUndefined, "SETC16 of word %u, past the end of the thread's configuration", index);
    }
    u16& held = backend.config.threads[thread][index];
    backend.config.revision += held != value;
    held = value;
}

void write_from_gprs(Backend& backend, u32 thread, u32 bank, u32 word) {
    const u32 count = bit(word, 15) ? 4 : 1;
    const u32 index = checked(backend, field(word, 0, 11), "WRCFG") & -count,
              gpr = field(word, 16, 6) & -count;
    for (u32 i = 0; i < count; ++i) write_config(backend, bank, index + i, backend.gprs[thread][gpr + i]);
}

void modify_byte(Backend& backend, u32 bank, u32 byte, u32 word) {
    const u32 index = checked(backend, field(word, 0, 8), "RMWCIB");
    if (index == kStateReset) return;
    const u32 mask = field(word, 16, 8) << 8 * byte, value = field(word, 8, 8) << 8 * byte;
    write_config(backend, bank, index, (backend.config.banks[bank][index] & ~mask) | (value & mask));
}

u32 operate(u32 operation, u32 old, u32 operand) {
    switch (operation) {
        case 0: return old | operand;
        case 1: return old & operand;
        case 2: return old ^ operand;
        case 3: return old + operand;
        case 4: return old | ~operand;
        case 5: return old & ~operand;
        case 6: return old ^ ~operand;
        default: return old - operand;
    }
}

void shift_and_mask(Backend& backend, u32 thread, u32 bank, u32 word) {
    const auto& words = backend.config.banks[bank];
    const u32 index = checked(backend, field(word, 0, 8), "CFGSHIFTMASK");
    const u32 scratch = field(word, 8, 2) == 3 ? thread : field(word, 8, 2);
    const u32 mask = (2U << field(word, 15, 5)) - 1;
    const int rotation = int(field(word, 10, 5));
    const u32 old = bit(word, 23) ? words[index] : words[index] & ~std::rotr(mask, rotation);
    const u32 operand = std::rotr(words[kScratch + scratch] & mask, rotation);
    write_config(backend, bank, index, operate(field(word, 20, 3), old, operand));
}

void write_from_stream(Backend& backend, u32 thread, u32 bank, u32 word) {
    const u32 index = checked(backend, field(word, 0, 11), "STREAMWRCFG");
    const u32 stream = field(backend.config.threads[thread][kStreamSelect + field(word, 21, 2)], 0, 6);
    const u32 address = kStreamRegisters + stream * kStreamSize + 4 * field(word, 11, 10);
    write_config(backend, bank, index, backend.bus->load_register(address));
}

}  // namespace

void write_config(Backend& backend, u32 bank, u32 index, u32 value) {
    Config& config = backend.config;
    const u32 first_shared = Config::kFirstSharedWord[config.arch];
    if (index == kStateReset) {
        std::fill_n(config.banks[bank].begin(), first_shared, 0);
        ++config.revision;
        return;
    }
    config.revision += config.banks[bank][index] != value;
    config.banks[bank][index] = value;
    if (index >= first_shared) config.banks[bank ^ 1][index] = value;
    // Even the same seed again restarts the sequence.
    if (index == kRandomSeed[config.arch]) {
        backend.vector.random.seed(value);
        backend.packer.noise.seed(value);
    }
}

void execute_config(Backend& backend, u32 thread, u32 word) {
    const u32 bank = backend.config.bank_of(thread), opcode = word >> 24;
    switch (opcode) {
        case kWrcfg: return write_from_gprs(backend, thread, bank, word);
        case kRdcfg:
            backend.gprs[thread][field(word, 16, 6)] =
                backend.config.banks[bank][checked(backend, field(word, 0, 11), "RDCFG")];
            return;
        case kSetc16: return set_thread_word(backend, thread, field(word, 16, 8), u16(word));
        case kRmwcib0:
        case kRmwcib1:
        case kRmwcib2:
        case kRmwcib3: return modify_byte(backend, bank, opcode - kRmwcib0, word);
        case kStreamwrcfg: return write_from_stream(backend, thread, bank, word);
        case kCfgshiftmask: return shift_and_mask(backend, thread, bank, word);
        default: stop(Blame::kSimulator, "the configuration unit was given instruction 0x%08x", word);
    }
}

u32 load_config(const Backend& backend, u32 offset, u32 size) {
    const Arch arch = backend.arch();
    const u32 words = Config::kUsedWords[arch], thread_words = Config::kUsedThreadWords[arch];
    const u32 index = offset / 4, in_banks = kBanksSeen[arch] * words, spacing = kThreadWordSpacing[arch];
    u32 word = 0;
    if (index < in_banks) {
        word = backend.config.banks[index / words & 1][index % words];
    } else if (const u32 place = (index - in_banks) / spacing; place >= kThreads * thread_words) {
        stop(Blame::kUndefined, "a load from past the end of the Tensix configuration");
    } else if ((index - in_banks) % spacing == 0) {
        word = backend.config.threads[place / thread_words][place % thread_words];
    }
    return field(word, 8 * (offset & 3), 8 * std::min(size, 4U));
}

void store_config(Backend& backend, u32 offset, u32 size, u32 value) {
    const u32 words = Config::kUsedWords[backend.arch()], bank = offset / 4 / words,
              index = offset / 4 % words;
    if (bank >= kBanksSeen[backend.arch()]) {
        stop(Blame::kUndefined, "a store past the banks of the Tensix configuration");
    }
    if (size != 4 || offset % 4 != 0) {
        stop(Blame::kUndefined, "a store to part of a word of the Tensix configuration");
    }
    write_config(backend, bank & 1, index, value);
    if (bank == kBothBanks) write_config(backend, 1, index, value);
}

}  // namespace sim

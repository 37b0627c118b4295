// The table of vector instructions, their fields, and what each waits for.
#include "tensix/vector/instructions.hpp"

#include "base/stop.hpp"

namespace sim::vector {
namespace {

using enum Form;

constexpr u16 kAny = 0xFFFF;

constexpr u16 below(u32 count) { return (1U << count) - 1; }

// The modes that set no other bits.
constexpr u16 made_of(u32 bits) {
    u16 modes = 0;
    for (u32 mode = 0; mode < 16; ++mode) modes |= 1U << (mode & bits);
    return modes;
}

// In the order of their opcodes.
constexpr std::array<Instruction, kSfparecip - kSfpload + 1> kInstructions{{
    {"SFPLOAD", kLoad, kTop, kAny, nullptr},
    {"SFPLOADI", kLoad, kTop, below(3) | 1 << 4 | 1 << 8 | 1 << 10, load_immediate},
    {"SFPSTORE", kStore, kTop, kAny, nullptr},
    {"SFPLUT", kMad, kTop, made_of(12), piecewise_linear},
    {"SFPMULI", kMad, kVcIsVd, made_of(10), multiply_add_immediate, made_of(8)},
    {"SFPADDI", kMad, kVcIsVd, made_of(10), multiply_add_immediate, made_of(8)},
    {"SFPDIVP2", kSimple, kPlain, below(2), scale},
    {"SFPEXEXP", kSimple, kPlain, made_of(11), exponent},
    {"SFPEXMAN", kSimple, kPlain, below(2), mantissa},
    {"SFPIADD", kSimple, kVbIsVd, kAny, add},
    {"SFPSHFT", kSimple, kVbIsVd, below(8), shift, below(2)},
    {"SFPSETCC", kSimple, kPlain, kAny, check},
    {"SFPMOV", kSimple, kPlain, below(4) | 1 << 8, move},
    {"SFPABS", kSimple, kPlain, below(2), absolute},
    {"SFPAND", kSimple, kVbIfMode, below(2), logic, below(1)},
    {"SFPOR", kSimple, kVbIfMode, below(2), logic, below(1)},
    {"SFPNOT", kSimple, kPlain, below(1), logic},
    {"SFPLZ", kSimple, kPlain, made_of(14), leading_zeros},
    {"SFPSETEXP", kSimple, kVbIsVd, below(4), set_exponent},
    {"SFPSETMAN", kSimple, kVbIsVd, below(2), set_mantissa},
    {"SFPMAD", kMad, kPlain, kAny, multiply_add, made_of(12)},
    {"SFPADD", kMad, kPlain, kAny, multiply_add, made_of(12)},
    {"SFPMUL", kMad, kPlain, kAny, multiply_add, made_of(12)},
    {"SFPPUSHC", kSimple, kPlain, kAny, push, below(1)},
    {"SFPPOPC", kSimple, kPlain, kAny, pop},
    {"SFPSETSGN", kSimple, kVbIsVd, below(2), set_sign},
    {"SFPENCC", kSimple, kPlain, made_of(11), enable},
    {"SFPCOMPC", kSimple, kPlain, below(1), otherwise},
    {"SFPTRANSP", kSimple, kPlain, kAny, transpose},
    {"SFPXOR", kSimple, kVbIsVd, below(1), logic},
    {"SFP_STOCH_RND", kRound, kPlain, kAny, round_off},
    {"SFPNOP", kLoad, kPlain, kAny, nullptr},
    {"SFPCAST", kSimple, kPlain, below(4), cast, below(2)},
    {"SFPCONFIG", kSimple, kPlain, kAny, configure},
    {"SFPSWAP", kSimple, kVbIsVd, kAny, start_swap},
    {"SFPLOADMACRO", kLoad, kTop, kAny, nullptr},
    {"SFPSHFT2", kRound, kPlain, below(7), shuffle},
    {"SFPLUTFP32", kMad, kPlain, kAny, piecewise_linear},
    {"SFPLE", kSimple, kVbIsVd, kAny, compare},
    {"SFPGT", kSimple, kVbIsVd, kAny, compare},
    {"SFPMUL24", kMad, kPlain, made_of(13), multiply_integers},
    {"SFPARECIP", kSimple, kPlain, kAny, approximate},
}};

constexpr u32 kAllRegisters = 0xFF, kWholeUnit = 1 << 17;

bool shifts_lanes(const Op& op) { return op.opcode == kSfpshft2 && op.mode >= 2 && op.mode <= 4; }

// What the stalling logic takes it to read. SFPMAD.md lists the reads that it misses, which get old values.
u32 registers_read(const Op& op) {
    const u32 a = 1U << op.va, b = 1U << op.vb, c = 1U << op.vc, d = 1U << op.vd;
    switch (op.opcode) {
        case kSfpmad:
        case kSfpadd:
        case kSfpmul:
        case kSfpmul24: return (op.mode & 4 ? kAllRegisters : a) | b | c | (op.mode & 8 ? 1 << 7 : 0);
        case kSfpmuli:
        case kSfpaddi: return c | (op.mode & 8 ? 1 << 7 : 0);
        case kSfplut:
        case kSfplutfp32:
        case kSfptransp: return kAllRegisters;
        case kSfpstore: return d;
        case kSfpload: return op.mode >= 14 ? d : 0;
        case kSfploadi: return op.mode >= 8 ? d : 0;
        case kSfpand:
        case kSfpor:
        case kSfpxor:
        case kSfpgt:
        case kSfple: return c | d;
        case kSfpsetsgn:
        case kSfpsetexp:
        case kSfpsetman: return op.mode & 1 ? c : c | d;
        case kSfpswap: return op.mode == 0 ? c | d : 0;
        case kSfpshft2: return shifts_lanes(op) ? 0 : op.mode < 2 ? 0xF : c | d;
        case kSfpstochrnd: return op.mode == 4 || op.mode == 5 ? b | c : c;
        case kSfparecip: return op.mode == 1 ? b | c : c;
        case kSfploadmacro:
        case kSfpencc:
        case kSfpcompc:
        case kSfppushc:
        case kSfppopc:
        case kSfpconfig: return 0;
        default: return c;
    }
}

}  // namespace

const Instruction& instruction_of(const Op& op) { return kInstructions[op.opcode - kSfpload]; }

Op decode(u32 word, Arch arch) {
    if (!is_instruction(word, arch))
        stop(Blame::kSimulator, "the vector unit was given instruction 0x%08x", word);
    const auto nibble = [=](u32 index) { return u8(field(word, 4 * index, 4)); };
    Op op{word, u8(word >> 24), nibble(0), nibble(4), nibble(3), nibble(2), nibble(1)};
    const Form form = instruction_of(op).form;
    if (form == kTop) {
        op.mode = nibble(4);
        op.vd = nibble(5);
    }
    if (form == kVbIsVd || (form == kVbIfMode && !bit(op.mode, 0))) op.vb = op.vd;
    if (form == kVcIsVd) op.vc = op.vd;
    op.target = op.vd;
    return op;
}

u32 registers_needed(const Op& op) { return op.opcode == kSfpnop ? 0 : registers_read(op) | kWholeUnit; }

u32 registers_held(const Op& op, Arch arch) {
    // Wormhole leaves all other waiting to the kernel.
    if (arch == Arch::kWormhole) return op.opcode == kSfpswap ? kWholeUnit : 0;
    if (op.opcode == kSfpswap || shifts_lanes(op)) return kWholeUnit;
    if (instruction_of(op).unit != kMad) return 0;
    return op.mode & 8 ? kAllRegisters : 1U << op.vd;
}

}  // namespace sim::vector

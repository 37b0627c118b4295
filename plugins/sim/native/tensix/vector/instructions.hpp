// The vector instructions. Each reads the registers as its cycle found them.
#pragma once

#include "tensix/vector/state.hpp"

namespace sim {

struct Backend;

namespace vector {

// clang-format off
enum Opcode : u8 {
    kSfpload = 0x70, kSfploadi, kSfpstore, kSfplut, kSfpmuli, kSfpaddi, kSfpdivp2, kSfpexexp,
    kSfpexman, kSfpiadd, kSfpshft, kSfpsetcc, kSfpmov, kSfpabs, kSfpand, kSfpor,
    kSfpnot, kSfplz, kSfpsetexp, kSfpsetman, kSfpmad, kSfpadd, kSfpmul, kSfppushc,
    kSfppopc, kSfpsetsgn, kSfpencc, kSfpcompc, kSfptransp, kSfpxor, kSfpstochrnd, kSfpnop,
    kSfpcast, kSfpconfig, kSfpswap, kSfploadmacro, kSfpshft2, kSfplutfp32, kSfple, kSfpgt,
    kSfpmul24, kSfparecip,
};
// clang-format on

using Function = void(VectorState& state, const Op& op);

// How an instruction names its registers.
enum class Form : u8 {
    kTop,       // VD and the mode stand at the top of the word
    kPlain,     // the fields are as their names say
    kVbIsVd,    // VD is the second operand too
    kVcIsVd,    // VD is the only operand too
    kVbIfMode,  // the same as kVbIsVd, unless the mode's first bit is set
};

struct Instruction {
    const char* name;
    SubUnit unit;
    Form form;
    u16 modes;                    // a bit for each that is modelled
    Function* function;           // null for those that reach Dst, and for SFPNOP
    u16 wormhole_modes = 0xFFFF;  // of those, the ones that Wormhole has too
};

// instructions.cpp
constexpr bool is_instruction(u32 word, Arch arch) {
    return word >> 24 >= kSfpload && word >> 24 <= (arch == Arch::kWormhole ? kSfplutfp32 : kSfparecip);
}
const Instruction& instruction_of(const Op& op);
inline const char* name_of(const Op& op) { return instruction_of(op).name; }
Op decode(u32 word, Arch arch);
// Masks of registers: those for which it waits, and those for which it makes the next instruction wait.
u32 registers_needed(const Op& op);
u32 registers_held(const Op& op, Arch arch);

// arithmetic.cpp
Function multiply_add, multiply_add_immediate, multiply_integers, piecewise_linear, approximate;
// bitwise.cpp
Function add, leading_zeros, exponent, mantissa, set_sign, set_exponent, set_mantissa, scale;
Function absolute, logic, shift;
// conditions.cpp
Function check, compare, enable, otherwise, push, pop;
// moves.cpp
Function load_immediate, move, start_swap, transpose, shuffle, configure;
void finish_swap(VectorState& state);
void set_macro_word(Macros& macros, u32 index, const Words& values, Mask lanes);
// rounding.cpp
Function round_off, cast;

// dst.cpp. To locate sets the address and the mode, and advances the thread's counters.
u8 resolve_mode(const Backend& backend, u32 thread, u32 mode);
void locate(Backend& backend, u32 thread, Op& op);
void load_from_dst(Backend& backend, const Op& op);
void store_to_dst(Backend& backend, const Op& op);

}  // namespace vector
}  // namespace sim

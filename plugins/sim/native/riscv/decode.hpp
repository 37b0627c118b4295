// The instructions of a Tensix core's RISC-Vs: RV32IM, Zba, Zbb, Zaamo, Zicsr, a part of Zbkb, and .ttinsn.
// Wormhole's have only the first and the last.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "base/arch.hpp"

namespace sim {

// clang-format off
enum class Op : u8 {
    kAdd, kOr, kSub, kAnd, kSh1add, kSh2add, kSh3add,
    kSll, kSlt, kSltu, kXor, kSrl, kSra, kXnor, kOrn, kAndn, kMin, kMinu, kMax, kMaxu, kRol, kRor, kPack,
    kClz, kCtz, kCpop, kSextB, kSextH, kBrev8, kRev8, kOrcB,
    kMul, kMulh, kMulhsu, kMulhu, kDiv, kDivu, kRem, kRemu,
    kBeq, kBne, kBlt, kBge, kBltu, kBgeu,
    kAuipc, kJal, kJalr, kLoad, kStore, kFence, kTensix, kAtomic, kCsr, kBreak, kUnknown,
};
// clang-format on

constexpr u32 kSink = 32;  // what is written to x0 lands in this register, which nothing reads

struct Instruction {
    u32 word = 0;
    // For arithmetic, the second operand is x[rs2] + immediate, and one of the two is always 0.
    u32 immediate = 0;
    Op op = Op::kTensix;
    u8 rd = kSink, rs1 = 0, rs2 = 0;
    u8 size = 0;  // of a load or a store
    bool is_signed = false;
};

Instruction decode(u32 word, Arch arch);

// Cores that run one kernel have it at one address, so they share its decoded form.
class Decoder {
public:
    explicit Decoder(Arch arch) : arch_(arch) {}

    const Instruction& at(u32 pc, u32 word) {
        Instruction& known = known_[pc / 4 % known_.size()];
        if (known.word != word) [[unlikely]]
            known = decode(word, arch_);
        return known;
    }

private:
    Arch arch_;
    std::array<Instruction, 1 << 15> known_{};
};

constexpr bool is_arithmetic(Op op) { return op <= Op::kRemu; }
constexpr bool is_branch(Op op) { return op >= Op::kBeq && op <= Op::kBgeu; }

u32 compute_rare(Op op, u32 a, u32 b);

// The result of arithmetic, or whether a branch is taken.
[[gnu::always_inline]] inline u32 compute(Op op, u32 a, u32 b) {
    switch (op) {
        case Op::kAdd: return a + b;
        case Op::kOr: return a | b;
        case Op::kSub: return a - b;
        case Op::kAnd: return a & b;
        case Op::kSh1add: return (a << 1) + b;
        case Op::kSh2add: return (a << 2) + b;
        case Op::kSh3add: return (a << 3) + b;
        case Op::kSll: return a << (b & 31);
        case Op::kXor: return a ^ b;
        case Op::kSrl: return a >> (b & 31);
        case Op::kSra: return i32(a) >> (b & 31);
        case Op::kPack: return (a & 0xFFFF) | b << 16;
        case Op::kMul: return a * b;
        case Op::kBeq: return u32(a == b);
        case Op::kBne: return u32(a != b);
        case Op::kSlt:
        case Op::kBlt: return u32(i32(a) < i32(b));
        case Op::kBge: return u32(i32(a) >= i32(b));
        case Op::kSltu:
        case Op::kBltu: return u32(a < b);
        case Op::kBgeu: return u32(a >= b);
        default: return compute_rare(op, a, b);
    }
}

// What a load gives, from the aligned word that it is in. The hardware rounds a misaligned address down.
inline u32 loaded(const Instruction& load, u32 address, u32 word) {
    if (load.size == 4) return word;
    const u32 value = field(word, 8 * (address & (4 - load.size)), 8 * load.size);
    return load.is_signed ? sign_extend(value, 8 * load.size) : value;
}

// That word after a store.
inline u32 stored(u32 size, u32 address, u32 word, u32 value) {
    if (size == 4) return value;
    const u32 shift = 8 * (address & (4 - size)), mask = ((1U << 8 * size) - 1) << shift;
    return (word & ~mask) | (value << shift & mask);
}

}  // namespace sim

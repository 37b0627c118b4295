#include "riscv/decode.hpp"

namespace sim {
namespace {

struct Pattern {
    u32 mask, match;
    Op op;
};

constexpr Pattern registers(u32 funct7, u32 funct3, Op op) {
    return {0xFE00707F, funct7 << 25 | funct3 << 12 | 0x33, op};
}
constexpr Pattern shift(u32 funct7, u32 funct3, Op op) {
    return {0xFE00707F, funct7 << 25 | funct3 << 12 | 0x13, op};
}
constexpr Pattern unary(u32 match, Op op) { return {0xFFF0707F, match, op}; }
constexpr Pattern minor(u32 opcode, u32 funct3, Op op) { return {0x707F, funct3 << 12 | opcode, op}; }
constexpr Pattern major(u32 opcode, Op op) { return {0x7F, opcode, op}; }

// clang-format off
constexpr std::array kPatterns{
    minor(0x13, 0, Op::kAdd), minor(0x13, 2, Op::kSlt), minor(0x13, 3, Op::kSltu),
    minor(0x13, 4, Op::kXor), minor(0x13, 6, Op::kOr), minor(0x13, 7, Op::kAnd),
    shift(0, 1, Op::kSll), shift(0, 5, Op::kSrl), shift(0x20, 5, Op::kSra), shift(0x30, 5, Op::kRor),
    unary(0x60001013, Op::kClz), unary(0x60101013, Op::kCtz), unary(0x60201013, Op::kCpop),
    unary(0x60401013, Op::kSextB), unary(0x60501013, Op::kSextH), unary(0x68705013, Op::kBrev8),
    unary(0x69805013, Op::kRev8), unary(0x28705013, Op::kOrcB),
    registers(0, 0, Op::kAdd), registers(0, 1, Op::kSll), registers(0, 2, Op::kSlt), registers(0, 3, Op::kSltu),
    registers(0, 4, Op::kXor), registers(0, 5, Op::kSrl), registers(0, 6, Op::kOr), registers(0, 7, Op::kAnd),
    registers(1, 0, Op::kMul), registers(1, 1, Op::kMulh), registers(1, 2, Op::kMulhsu),
    registers(1, 3, Op::kMulhu), registers(1, 4, Op::kDiv), registers(1, 5, Op::kDivu),
    registers(1, 6, Op::kRem), registers(1, 7, Op::kRemu), registers(4, 4, Op::kPack),
    registers(5, 4, Op::kMin), registers(5, 5, Op::kMinu), registers(5, 6, Op::kMax), registers(5, 7, Op::kMaxu),
    registers(0x10, 2, Op::kSh1add), registers(0x10, 4, Op::kSh2add), registers(0x10, 6, Op::kSh3add),
    registers(0x20, 0, Op::kSub), registers(0x20, 4, Op::kXnor), registers(0x20, 5, Op::kSra),
    registers(0x20, 6, Op::kOrn), registers(0x20, 7, Op::kAndn),
    registers(0x30, 1, Op::kRol), registers(0x30, 5, Op::kRor),
    minor(0x63, 0, Op::kBeq), minor(0x63, 1, Op::kBne), minor(0x63, 4, Op::kBlt),
    minor(0x63, 5, Op::kBge), minor(0x63, 6, Op::kBltu), minor(0x63, 7, Op::kBgeu),
    minor(3, 0, Op::kLoad), minor(3, 1, Op::kLoad), minor(3, 2, Op::kLoad), minor(3, 4, Op::kLoad),
    minor(3, 5, Op::kLoad), minor(0x23, 0, Op::kStore), minor(0x23, 1, Op::kStore), minor(0x23, 2, Op::kStore),
    major(0x37, Op::kOr), major(0x17, Op::kAuipc), major(0x6F, Op::kJal), minor(0x67, 0, Op::kJalr),
    major(0x0F, Op::kFence), minor(0x2F, 2, Op::kAtomic),
    minor(0x73, 0, Op::kBreak), minor(0x73, 4, Op::kUnknown), major(0x73, Op::kCsr),
};
// clang-format on

u32 each_byte(u32 word, u32 (*change)(u32)) {
    u32 result = 0;
    for (u32 shift = 0; shift < 32; shift += 8) result |= change(field(word, shift, 8)) << shift;
    return result;
}

u32 reversed(u32 byte) {
    u32 result = 0;
    for (u32 index = 0; index < 8; ++index) result |= field(byte, index, 1) << (7 - index);
    return result;
}

constexpr bool is_extension(Op op) {
    return (op >= Op::kSh1add && op <= Op::kSh3add) || (op >= Op::kXnor && op <= Op::kOrcB) ||
           op == Op::kAtomic || op == Op::kCsr;
}

}  // namespace

Instruction decode(u32 word, Arch arch) {
    if ((word & 3) != 3) return {.word = word, .immediate = std::rotr(word, 2)};
    const auto* const pattern =
        std::find_if(kPatterns.data(), kPatterns.data() + kPatterns.size(),
                     [word](const Pattern& each) { return (word & each.mask) == each.match; });
    if (pattern == kPatterns.data() + kPatterns.size() ||
        (arch == Arch::kWormhole && is_extension(pattern->op)))
        return {.word = word, .op = Op::kUnknown};

    const Op op = pattern->op;
    const u8 rd = field(word, 7, 5) == 0 ? kSink : field(word, 7, 5);
    const u8 rs1 = field(word, 15, 5), rs2 = field(word, 20, 5), size = 1 << field(word, 12, 2);
    const u32 immediate = i32(word) >> 20, sign = i32(word) >> 31;
    switch (word & 0x7F) {
        case 0x33:
        case 0x2F: return {word, 0, op, rd, rs1, rs2};
        case 0x03: return {word, immediate, op, rd, rs1, 0, size, !bit(word, 14)};
        case 0x23: return {word, (immediate & ~31U) | field(word, 7, 5), op, kSink, rs1, rs2, size};
        case 0x63:
            return {
                word, sign << 12 | field(word, 7, 1) << 11 | field(word, 25, 6) << 5 | field(word, 8, 4) << 1,
                op,   kSink,
                rs1,  rs2};
        case 0x6F:
            return {word, sign << 20 | (word & 0xFF000) | field(word, 20, 1) << 11 | field(word, 21, 10) << 1,
                    op, rd};
        case 0x37:
        case 0x17: return {word, word & 0xFFFFF000, op, rd};
        case 0x0F: return {word, 0, op};
        case 0x73: return {word, word >> 20, op, rd, bit(word, 14) ? u8{0} : rs1};
        default: return {word, immediate, op, rd, rs1};
    }
}

// Division by zero does not trap: it gives all ones, and the dividend as its remainder.
u32 compute_rare(Op op, u32 a, u32 b) {
    switch (op) {
        case Op::kXnor: return ~(a ^ b);
        case Op::kOrn: return a | ~b;
        case Op::kAndn: return a & ~b;
        case Op::kMin: return std::min(i32(a), i32(b));
        case Op::kMinu: return std::min(a, b);
        case Op::kMax: return std::max(i32(a), i32(b));
        case Op::kMaxu: return std::max(a, b);
        case Op::kRol: return std::rotl(a, int(b & 31));
        case Op::kRor: return std::rotr(a, int(b & 31));
        case Op::kClz: return std::countl_zero(a);
        case Op::kCtz: return std::countr_zero(a);
        case Op::kCpop: return std::popcount(a);
        case Op::kSextB: return sign_extend(a, 8);
        case Op::kSextH: return sign_extend(a, 16);
        case Op::kBrev8: return each_byte(a, reversed);
        case Op::kRev8: return __builtin_bswap32(a);
        case Op::kOrcB: return each_byte(a, [](u32 byte) { return byte == 0 ? 0U : 0xFFU; });
        case Op::kMulh: return i64{i32(a)} * i32(b) >> 32;
        case Op::kMulhsu: return i64{i32(a)} * i64{b} >> 32;
        case Op::kMulhu: return u64{a} * b >> 32;
        case Op::kDiv: return b == 0 ? ~0U : u32(i64{i32(a)} / i32(b));
        case Op::kDivu: return b == 0 ? ~0U : a / b;
        case Op::kRem: return b == 0 ? a : u32(i64{i32(a)} % i32(b));
        default: return b == 0 ? a : a % b;
    }
}

}  // namespace sim

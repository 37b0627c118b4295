// SFPLOAD and SFPSTORE: the even or the odd columns of four rows of Dst, to or from a register.
#include "tensix/dst.hpp"

#include "tensix/backend.hpp"
#include "tensix/vector/lanes.hpp"

namespace sim::vector {
namespace {

// In modes 12 and 13, only Wormhole converts to and from two's complement.
enum Mode : u8 {
    kAsSrcB,
    kFp16,
    kBf16,
    kFp32,
    kInt32,
    kInt8,
    kUint16,
    kHigh16,
    kInt16,
    kLow16,
    kStack,
    kZero,
    kInt32Signed,
    kInt8Wide,
    kLowHalfOnly,
    kHighHalfOnly,
};

constexpr ConfigField kSrcBOverrideFormat{0, 5, 4}, kSrcBIsOverridden{0, 9, 1}, kSrcBFormat{1, 21, 4};
constexpr ConfigField kIsFp32{1, 30, 1}, kRowBase{6, 0, 16};
constexpr ByArch<ConfigField> kStackBase{{7, 0, 16}, {}};
// Among a thread's words.
constexpr ConfigField kRowOffset{1, 0, 12}, kOwnFormat{4, 1, 4};
constexpr ByArch<ConfigField> kHasOwnFormat{{4, 0, 1}, {}}, kStackStep{{36, 0, 10}, {}};

// A bit for each of FP32, TF32, BF16, the block formats with 8-bit exponents, INT32 and INT16.
constexpr u32 kHeldAsBf16 = 0x83F1;

constexpr u32 kGroupRows = 4;

bool loads_32_bits(u32 mode) {
    return mode == kFp32 || mode == kInt32 || mode == kStack || mode == kInt32Signed;
}
bool stores_32_bits(u32 mode) { return loads_32_bits(mode) || mode == kHigh16 || mode == kLow16; }

// Four rows are 32 words, each with a lane's even column in its low half and its odd one in the high.
Words read_pairs(const Dst& dst, u32 first) {
    Words pairs;
    std::memcpy(pairs.data(), &dst.bits[first], sizeof pairs);
    return pairs;
}

Words read_halves(const Dst& dst, u32 first, Mask odd) {
    const Words pairs = read_pairs(dst, first);
    return each_lane([&](u32 i) { return choose(all_if_in(odd, i), pairs[i] >> 16, pairs[i] & 0xFFFF); });
}

void write_halves(Dst& dst, u32 first, Mask odd, Mask lanes, const Words& values, u32 shift) {
    const Words old = read_pairs(dst, first);
    const Words pairs = each_lane([&](u32 i) {
        const u32 half = values[i] >> shift & 0xFFFF;
        return choose(all_if_in(lanes, i) & (all_if_in(odd, i) ^ 0xFFFF), half << 16 | half, old[i]);
    });
    std::memcpy(&dst.bits[first], pairs.data(), sizeof pairs);
}

Mask lanes_of(const VectorState& state, const Op& op, Option blocked) {
    return (op.mode == kStack ? kEveryLane : state.enabled) & ~state.lanes_with[blocked];
}

Mask odd_lanes(const VectorState& state, const Op& op, Option forced) {
    return bit(op.address, 1) ? kEveryLane : state.lanes_with[forced];
}

u32 widen_fp16(u32 held, u32 has_infinity) {
    const u32 half = fp16_from_dst(held), wide = half_to_float(half);
    if ((half & 0x7FFF & has_infinity) == 0x7FFF) return (wide & kSign) | kExponent;
    return (half & 0x7C00) == 0 ? wide & ~kExponent : wide;
}

// Truncates. What is too small becomes zero, and what is too large the largest value.
u32 narrow_fp16(u32 word) {
    const i32 size = i32(field(word, 13, 18)) - (112 << 10);
    return fp16_to_dst(u32(word >> 31 << 15 | (size < 0x400 ? 0 : size > 0x7FFF ? 0x7FFF : size)));
}

u32 without_denormal(u32 word) { return (word & kExponent) != 0 ? word : word & kSign; }

bool converts_sign(const VectorState& state, u32 mode) {
    return state.is_wormhole() && (mode == kInt32Signed || mode == kInt8Wide);
}

Words to_twos_complement(const Words& words) {
    return each_lane([&](u32 i) { return i32(words[i]) < 0 ? -(words[i] & kMagnitude) : words[i]; });
}

Words to_sign_and_magnitude(const Words& words) {
    return each_lane([&](u32 i) { return i32(words[i]) < 0 ? kSign | -words[i] : words[i]; });
}

Words convert_loaded(const VectorState& state, const Op& op, const Words& held) {
    const auto each = [&](auto convert) { return each_lane([&](u32 i) { return convert(held[i]); }); };
    const Words& old = state.registers[op.vd];
    switch (op.mode) {
        case kFp16: {
            const Mask infinite = state.lanes_with[kFp16HasInfinity];
            return each_lane([&](u32 i) { return widen_fp16(held[i], all_if_in(infinite, i)); });
        }
        case kBf16: return each([](u32 x) { return bf16_from_dst(x) << 16; });
        case kInt8: {
            const u32 width = state.is_wormhole() ? 7 : 8;
            return each([=](u32 x) { return x >> 15 << 31 | field(x, 5, width); });
        }
        case kInt8Wide: return each([](u32 x) { return x >> 15 << 31 | field(x, 5, 10); });
        case kInt16: return each([](u32 x) { return x >> 15 << 31 | (x & 0x7FFF); });
        case kUint16:
        case kLow16: return held;
        case kHigh16: return each([](u32 x) { return x << 16; });
        case kLowHalfOnly: return each_lane([&](u32 i) { return (old[i] & 0xFFFF0000) | held[i]; });
        case kHighHalfOnly: return each_lane([&](u32 i) { return held[i] << 16 | (old[i] & 0xFFFF); });
        case kZero: return {};
        default: return each([](u32 x) { return fp32_from_dst(x); });
    }
}

// A 16-bit mode uses only the low half of what this gives.
Words convert_stored(const VectorState& state, u32 mode, const Words& words) {
    const auto each = [&](auto convert) { return each_lane([&](u32 i) { return convert(words[i]); }); };
    switch (mode) {
        case kFp16: return each([](u32 x) { return narrow_fp16(x); });
        case kBf16: return each([](u32 x) { return bf16_to_dst(without_denormal(x) >> 16); });
        case kFp32:
            if (state.is_wormhole()) return each([](u32 x) { return fp32_to_dst(x); });
            return each([](u32 x) { return fp32_to_dst(without_denormal(x)); });
        case kInt8:
        case kInt8Wide: return each([](u32 x) { return x >> 31 << 15 | (x & 0x3FF) << 5 | 16; });
        case kInt16: return each([](u32 x) { return x >> 31 << 15 | (x & 0x7FFF); });
        case kUint16:
        case kLowHalfOnly:
        case kHigh16: return words;
        case kHighHalfOnly:
        case kLow16: return each([](u32 x) { return x << 16 | x >> 16; });
        case kZero: return {};
        default: return each([](u32 x) { return fp32_to_dst(x); });
    }
}

}  // namespace

u8 resolve_mode(const Backend& backend, u32 thread, u32 mode) {
    if (mode != kAsSrcB) return mode;
    const auto& words = backend.config.of(thread);
    const auto& own = backend.config.threads[thread];
    if (kIsFp32.in(words)) return kFp32;
    const u32 of_src_b = (kSrcBIsOverridden.in(words) ? kSrcBOverrideFormat : kSrcBFormat).in(words);
    return bit(kHeldAsBf16, kHasOwnFormat[backend.arch()].in(own) ? kOwnFormat.in(own) : of_src_b) ? kBf16
                                                                                                   : kFp16;
}

void locate(Backend& backend, u32 thread, Op& op) {
    const auto& words = backend.config.of(thread);
    const auto& own = backend.config.threads[thread];
    RowCounters& counters = backend.rwcs[thread];
    op.mode = resolve_mode(backend, thread, op.mode);
    // On Blackhole, mode 10 is a stack in Dst: a store pushes, and a load pops. Wormhole's top stays at row
    // 0.
    const u32 step = kStackStep[backend.arch()].in(own);
    const bool is_stack = op.mode == kStack, pushes = op.opcode == kSfpstore;
    if (is_stack && !pushes && counters.sp != 0) counters.sp = (counters.sp - step) % Dst::kRows;
    const u32 row = counters.dst + kRowBase.in(words),
              top = counters.sp + kStackBase[backend.arch()].in(words);
    if (is_stack && pushes) counters.sp = (counters.sp + step) % Dst::kRows;
    op.address = (op.word + kRowOffset.in(own) + (is_stack ? top + row % 4 : row + top % 4)) % Dst::kRows;
    apply_address_modifier(backend, thread, op.word, false);
}

void load_from_dst(Backend& backend, const Op& op) {
    VectorState& state = backend.vector;
    const Dst& dst = backend.dst;
    const bool is_wide = loads_32_bits(op.mode);
    const u32 group = op.address & -kGroupRows, first = DstRows(backend.config).of(group, is_wide);
    const Mask lanes = lanes_of(state, op, kBlockLoad), odd = odd_lanes(state, op, kLoadOddColumns);

    Words held = read_halves(dst, first, odd);
    if (is_wide) {
        const Words low = read_halves(dst, first + DstRows::kLowHalf, odd);
        held = each_lane([&](u32 i) { return held[i] << 16 | low[i]; });
    }
    for (u32 row = 0; row < kGroupRows; ++row) {
        if (!dst.is_valid[first + row]) std::memset(&held[row * kRowLanes], 0, kRowLanes * sizeof(u32));
    }
    Words values = convert_loaded(state, op, held);
    if (converts_sign(state, op.mode)) values = to_twos_complement(values);
    write(state, op.vd, values, lanes);

    const Mask indexed = lanes & state.lanes_with[kLoadIndex] & state.lanes_with[kTrackIndex];
    if (indexed != 0 && op.vd < 4) {
        const auto index_of = [&](u32 i) { return kColumns * group + 2 * i + (all_if_in(odd, i) & 1); };
        write(state, op.vd + 4, each_lane(index_of), indexed);
    }
}

void store_to_dst(Backend& backend, const Op& op) {
    const VectorState& state = backend.vector;
    Dst& dst = backend.dst;
    const bool is_wide = stores_32_bits(op.mode);
    const u32 first = DstRows(backend.config).of(op.address & -kGroupRows, is_wide);
    const Mask lanes = lanes_of(state, op, kBlockStore), odd = odd_lanes(state, op, kStoreOddColumns);

    const Words& words = state.registers[op.target];
    const Words values = converts_sign(state, op.mode)
                             ? convert_stored(state, op.mode, to_sign_and_magnitude(words))
                             : convert_stored(state, op.mode, words);
    write_halves(dst, first, odd, lanes, values, is_wide ? 16 : 0);
    if (is_wide) write_halves(dst, first + DstRows::kLowHalf, odd, lanes, values, 0);
    for (u32 row = 0; row < kGroupRows; ++row) {
        dst.is_valid[first + row] |= field(lanes, row * kRowLanes, kRowLanes) != 0;
    }
}

}  // namespace sim::vector

// What an UNPACR or UNPACR_NOP will do, from its configuration and counters (UNPACR_Regular.md,
// UNPACR_NOP.md).
#include <algorithm>

#include "base/stop.hpp"
#include "tensix/backend.hpp"
#include "tensix/matrix/fields.hpp"
#include "tensix/unpacker/fields.hpp"

namespace sim {
namespace unpacker {
namespace {

using enum AddressCounters::Axis;

constexpr u32 kUnpacrNop = 0x43;
constexpr u32 kHiddenRows = 4;  // unpacker 0's addresses begin this far before the first row
constexpr u32 kLongestRunBytes = 8192;
enum Throttle : u8 { kTimes1, kTimes2, kTimes4, kTimes8 };

void refuse_if(bool is_met, Blame blame, const char* mode) {
    if (is_met) stop(blame, "UNPACR with %s", mode);
}

void refuse_nop_if(bool is_met, const char* what) {
    if (is_met) stop(Blame::kLimit, "UNPACR_NOP with %s", what);
}

void step(AddressCounters& counters, u32 steps) {
    for (AddressCounters::Channel& channel : counters.channels) {
        channel.at[kZ] = (channel.at[kZ] + field(steps, 0, 2)) & AddressCounters::kMasks[kZ];
        channel.at[kY] = (channel.at[kY] + field(steps, 2, 2)) & AddressCounters::kMasks[kY];
        steps >>= 4;
    }
}

class Decoder {
public:
    Decoder(Backend& backend, u32 word, Unpack& unpack)
        : backend_(backend),
          word_(word),
          unpack_(unpack),
          which_(unpack.unpacker),
          bank_(backend.config.of(unpack.thread)),
          places_(kPlaces[backend.arch()][which_]),
          section_(&bank_[places_.section]),
          own_(backend.config.threads[unpack.thread]),
          has_context_(bit(word, 7)),
          context_(has_context_ ? field(word, 10, 3) + places_.context_offset.in(own_) : 0) {}

    void decode_transfer() {
        const u32 counting_thread = has_context_ ? field(word_, 8, 2) : unpack_.thread;
        refuse_if(counting_thread == kThreads, Blame::kUndefined, "address counters of a fourth thread");
        if (context_ >= (which_ == 0 ? 8 : 2)) {
            stop(Blame::kUndefined, "UNPACR with context %u of unpacker %u", context_, which_);
        }
        unpack_.is_transfer = unpack_.needs_own_bank = true;
        unpack_.writes_zeros = bit(word_, 4);
        unpack_.hands_over = unpack_.rewinds = bit(word_, 6);
        unpack_.advances_face = get(kAdvancesFace) != 0;
        unpack_.first_row_base = first_row_base();

        // X and Y of the input may be another thread's.
        AddressCounters& own = backend_.adcs[unpack_.thread][which_];
        AddressCounters& lent = backend_.adcs[counting_thread][which_];
        decode_modes();
        decode_input(decode_formats(), own, lent);
        decode_output(own.channels[1]);
        step(own, field(word_, 15, 8));
        if (&lent != &own) step(lent, field(word_, 15, 8));
    }

    void decode_blackhole_nop() {
        enum Mode : u8 { kClear = 1, kDelay = 2 };
        const u32 mode = field(word_, 0, 2), fill = field(word_, 2, 2);
        const bool both_banks = bit(word_, 4), waits_for_own_bank = bit(word_, 5), hands_over = bit(word_, 8);
        refuse_nop_if(mode != kClear && mode != kDelay, "a message to a NoC stream");
        refuse_nop_if(field(word_, 6, 2) != 0, "a format for a fill with ones");
        refuse_nop_if(mode == kDelay && hands_over, "a delay that also hands over a bank");
        refuse_nop_if(fill > 1, "a fill other than zero or minus infinity");
        if (mode == kDelay) return;
        decode_fill(fill != 0, both_banks, waits_for_own_bank);
        unpack_.hands_over = hands_over;
        unpack_.format = get(kTargetFormat);
    }

    void decode_wormhole_nop() {
        enum Mode : u8 { kZeros = 1, kDelay = 2, kLowest = 5, kHandOver = 7 };
        const u32 mode = field(word_, 0, 3);
        if (mode == kHandOver) {
            unpack_.hands_over = unpack_.rewinds = true;
            unpack_.first_row_base = first_row_base();
        } else if (mode != kDelay) {
            refuse_nop_if(mode != kZeros && mode != kLowest, "a message to a NoC stream");
            refuse_nop_if(bit(word_, 6), "a fill that also hands over its bank");
            decode_fill(mode == kLowest && which_ == 0, bit(word_, 3), bit(word_, 4));
        }
    }

private:
    void decode_fill(bool is_lowest, bool both_banks, bool waits_for_own_bank) {
        refuse_nop_if(both_banks && waits_for_own_bank, "a fill of both banks that waits for only one");
        unpack_.fills = true;
        unpack_.fill = is_lowest ? Source::kLowest : 0;
        unpack_.needs_own_bank = waits_for_own_bank || both_banks;
        unpack_.needs_other_bank = both_banks;
        unpack_.needs_matrix_bank = !waits_for_own_bank;
    }

    u32 first_row_base() const {
        return matrix::kFirstFace[which_][backend_.arch()].in(own_) * Source::kFaceRows;
    }
    u32 get(ConfigField setting) const { return setting.in(section_); }
    bool a_has_context() const { return has_context_ && which_ == 0; }

    void decode_modes() {
        unpack_.to_dst = which_ == 0 && get(has_context_ ? to_dst_in(context_) : kToDst) != 0;
        unpack_.transposes = get(kTransposes) != 0;
        unpack_.tilizes = get(kTilizes) != 0;
        unpack_.row_stride = get(kRowStride) * 16;
        refuse_if(bit(word_, 2), Blame::kLimit, "a search for rows");
        refuse_if(bit(word_, 3), Blame::kLimit, "a context that counts by itself");
        refuse_if(bit(word_, 5), Blame::kLimit, "its own broadcast of SrcB");
        refuse_if(get(has_context_ ? uncompressed_in(context_) : kUncompressed) == 0, Blame::kLimit,
                  "zero-compressed data");
        refuse_if(get(kUpsamples) != 0, Blame::kLimit, "upsampling");
        refuse_if(which_ == 0 && !unpack_.tilizes && get(column_shift_in(context_)) != 0, Blame::kLimit,
                  "a shift of columns");
        refuse_if(get(kFifoSize) != 0, Blame::kLimit, "addresses that wrap around a FIFO");
        refuse_if(unpack_.transposes && (which_ == 1 || unpack_.to_dst), Blame::kUndefined,
                  "a transpose into SrcB or Dst");
    }

    u32 throttle_for(u32 bits) const {
        if (bits == 2) return kTimes1;
        if (unpack_.tilizes) return kTimes4;
        if (!backend_.is_wormhole()) {
            if (kOverridesThrottle.in(bank_) != 0) return get(kThrottle);
            return bits == 8 ? kTimes8 : kTimes4;
        }
        refuse_if(get(kThrottle) == kTimes8, Blame::kUndefined, "a throttle of x8, which only Blackhole has");
        return std::min<u32>(get(kThrottle), bits == 4 && unpack_.to_dst ? kTimes2 : kTimes4);
    }

    const Format& decode_formats() {
        const bool by_context = has_context_ && get(kContextsHaveFormats) != 0;
        const u32 source = get(by_context ? source_format_in(context_) : kSourceFormat);
        const Format& format = format_of(source);
        if (unpack_.tilizes && format.bits < 8)
            stop(Blame::kUndefined, "UNPACR with tilizing of %s", format.name);
        unpack_.format = get(by_context ? target_format_in(context_) : kTargetFormat);
        unpack_.value_bits = format.bits;
        unpack_.source_format = source;
        unpack_.throttle = throttle_for(format.bits);
        const bool is_blackhole = !backend_.is_wormhole();
        const Variants variants{.is_unsigned = places_.is_unsigned.in(bank_) != 0,
                                .is_e4m3 = is_blackhole && get(kE4m3) != 0,
                                .is_quick_bfp4 = format.bits == 4 && unpack_.throttle == kTimes4,
                                .widens_largest = is_blackhole};
        // Zeros need no conversion. After each tile for Dst, Wormhole's LLK sends a 32-bit row of them to
        // SrcA, past its end.
        if (unpack_.writes_zeros) return format;
        unpack_.conversion = conversion_between(source, unpack_.format, unpack_.to_dst, variants);
        return format;
    }

    void decode_input(const Format& format, const AddressCounters& own, const AddressCounters& lent) {
        const u32 start = lent.channels[0].at[kX], end = lent.channels[1].at[kX] + 1;
        if (start > end || end > kLongestRunBytes * 8 / std::max(format.bits, 8U)) {
            stop(Blame::kUndefined, "UNPACR with X from %u to %u", start, end - 1);
        }
        unpack_.count = end - start;
        unpack_.bytes = (unpack_.count * format.bits + 7) / 8;

        const u64 x = get(a_has_context() ? size_x_in(context_) : kSizeX), y = get(kSizeY);
        const u64 z = std::max(get(kSizeZ), 1U), w = std::max(get(kSizeW), 1U);
        const u64 plane = (own.channels[0].at[kW] & 0xFF) * z + (own.channels[0].at[kZ] & 0xFF);
        const u64 first = (plane * y + (lent.channels[0].at[kY] & 0xFF)) * x + start;
        const u32 header = 1 + get(kDigestSize);
        const u32 tile = (get(base_address_in(context_)) + get(address_offset_in(context_)) + header) * 16;

        // One exponent for each 16 values comes first, padded to 16 bytes.
        const bool forces_exponent = format.shares_exponents && get(kForcesExponent) != 0;
        unpack_.reads_exponents = format.shares_exponents && !forces_exponent;
        unpack_.forced_exponent = forces_exponent ? places_.forced_exponent.in(bank_) : 0;
        const bool has_section =
            unpack_.reads_exponents && (format.bits == 8 || get(kNoExponentSection) == 0);
        const u64 address =
            tile + (has_section ? (x * y * z * w + 255) / 256 * 16 : 0) + first * format.bits / 8;
        refuse_if(address >> 31 != 0, Blame::kUndefined, "a read past the end of L1");
        unpack_.address = u32(address);
        unpack_.skipped_bits = first * format.bits % 8;
        unpack_.exponent_address = u32(tile + first / kColumns);
        unpack_.skipped_in_group = first % kColumns;
        refuse_if(unpack_.count != 0 && (unpack_.transposes || unpack_.tilizes) &&
                      (address % 16 != 0 || unpack_.skipped_bits != 0),
                  Blame::kUndefined, "a transpose or tilize from an address not aligned to 16 bytes");
    }

    void decode_output(const AddressCounters::Channel& counters) {
        const u32 value_bytes = std::max(format_of(unpack_.format).bits / 8, 1U);
        u32 byte = 0;
        if (!a_has_context() || unpack_.to_dst || kCountsOutput[backend_.arch()].in(bank_) != 0) {
            const u32 mask = backend_.is_wormhole() ? 0xFF : ~0U;
            byte = places_.output_base.in(bank_) + counters.at[kY] * places_.stride_y.in(bank_) +
                   (counters.at[kZ] & mask) * places_.stride_z.in(bank_) +
                   (counters.at[kW] & mask) * places_.stride_w.in(bank_);
        }
        const u32 position = byte / value_bytes + (a_has_context() ? get(output_offset_in(context_)) : 0);
        refuse_if(byte % value_bytes != 0 || position % kColumns != 0, Blame::kLimit,
                  "an output address in the middle of a row");
        unpack_.is_wide = value_bytes == 4;
        unpack_.row = position / kColumns;
        if (which_ == 1) return;

        refuse_if(unpack_.row < kHiddenRows, Blame::kLimit,
                  "an output address before the first row, as when a kernel has not called "
                  "compute_kernel_hw_startup");
        unpack_.row -= kHiddenRows;
        const bool addresses_all = kAddressesAllOfSrcA[backend_.arch()].in(own_) != 0;
        refuse_if(unpack_.to_dst && addresses_all, Blame::kUndefined,
                  "SRCA_SET_SetOvrdWithAddr set while unpacking to Dst");
        if (unpack_.to_dst) return;
        refuse_if(!addresses_all, Blame::kLimit, "SRCA_SET_SetOvrdWithAddr clear while unpacking to SrcA");
        const u32 rows = (unpack_.count + kColumns - 1) / kColumns;
        refuse_if(backend_.is_wormhole() && !unpack_.writes_zeros && unpack_.row + rows > Source::kRows,
                  Blame::kUndefined, "rows past the end of SrcA");
        refuse_if(
            unpack_.row % Source::kFaceRows + rows > Source::kFaceRows && unpack_.row % burst_rows() != 0,
            Blame::kUndefined, "a burst across two faces of SrcA, which may lose values");
    }

    // How many rows of SrcA are written at once.
    u32 burst_rows() const {
        const bool is_doubled =
            !backend_.is_wormhole() && unpack_.throttle == kTimes4 && unpack_.value_bits >= 16;
        const u32 bits_a_cycle = (is_doubled ? 256 : 128) << unpack_.throttle;
        return std::clamp(bits_a_cycle / (kColumns * unpack_.value_bits), 1U, 8U);
    }

    Backend& backend_;
    const u32 word_;
    Unpack& unpack_;
    const u32 which_;
    const std::array<u32, Config::kWords>& bank_;
    const Places& places_;
    const u32* const section_;
    const std::array<u16, Config::kThreadWords>& own_;
    const bool has_context_;
    const u32 context_;
};

}  // namespace
}  // namespace unpacker

Unpack start_unpack(Backend& backend, u32 thread, u32 word) {
    Unpack unpack{.unpacker = field(word, 23, 1), .thread = thread};
    unpacker::Decoder decoder(backend, word, unpack);
    // Two forms of UNPACR serve only what is refused: the cache of compressed rows, and the context counter.
    if (word >> 24 == unpacker::kUnpacrNop) {
        backend.is_wormhole() ? decoder.decode_wormhole_nop() : decoder.decode_blackhole_nop();
    } else if (!bit(word, 1) && !bit(word, 13)) {
        decoder.decode_transfer();
    }
    return unpack;
}

}  // namespace sim

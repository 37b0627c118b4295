// The registers that several Tensix units share.
#pragma once

#include <array>

#include "base/arch.hpp"
#include "base/bits.hpp"

namespace sim {

constexpr u32 kThreads = 3;
constexpr u32 kColumns = 16;

// Something in which the chips differ.
template <class T>
struct ByArch {
    T blackhole, wormhole;

    constexpr const T& operator[](Arch arch) const { return arch == Arch::kWormhole ? wormhole : blackhole; }
};

// Backend configuration: two banks of words, and sixteen-bit words for each thread, as the chip numbers them.
struct Config {
    // Blackhole's. Wormhole has fewer, and the rest stay zero.
    static constexpr u32 kWords = 224, kThreadWords = 68;
    static constexpr ByArch<u32> kUsedWords{kWords, 188}, kUsedThreadWords{kThreadWords, 57};
    // The words that REG2FLOP reaches run up to those that both banks share.
    static constexpr ByArch<u32> kFirstThconWord{64, 52}, kFirstSharedWord{180, 152};

    Arch arch;
    std::array<std::array<u32, kWords>, 2> banks{};
    std::array<std::array<u16, kThreadWords>, kThreads> threads{};
    // Grows with each change of a word's value, so that a unit can keep what it decoded.
    u64 revision = 1;

    u32 bank_of(u32 thread) const { return threads[thread][0] & 1; }
    const std::array<u32, kWords>& of(u32 thread) const { return banks[bank_of(thread)]; }
};

// Where a setting lies in a bank, or in a thread's words. One that a chip lacks is empty, and reads as zero.
struct ConfigField {
    u32 word, first, width;

    template <class Words>
    u32 in(const Words& words) const {
        return field(words[word], first, width);
    }
};

// Address counters (ADCs). Each has a mark, to which it returns as a carriage does.
struct AddressCounters {
    enum Axis : u8 { kX, kY, kZ, kW };
    static constexpr std::array<u32, 4> kMasks{0x3FFFF, 0x1FFF, 0x1FFF, 0x1FFF};
    struct Channel {
        std::array<u32, 4> at{}, mark{};
    };
    std::array<Channel, 2> channels{};
};

// A thread's row counters (RWCs).
struct RowCounters {
    u32 a = 0, a_mark = 0, b = 0, b_mark = 0, dst = 0, dst_mark = 0, phase = 0;
    u32 sp = 0;    // the top of the vector unit's stack in Dst, in ten bits
    u32 bias = 0;  // on Wormhole, whether instructions name the upper four address modifiers
};

// Values have the ISA's order of bits: sign, mantissa, exponent. A 32-bit row is two rows, 8 apart.
struct Dst {
    static constexpr u32 kRows = 1024;
    alignas(64) std::array<std::array<u16, kColumns>, kRows> bits{};
    std::array<bool, kRows> is_valid{};
};

}  // namespace sim

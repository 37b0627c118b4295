// Integer types, and fields of words.
#pragma once

#include <cstdint>
#include <cstring>

namespace sim {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

using Cycle = i64;
constexpr Cycle kNever = Cycle{1} << 62;

constexpr u32 field(u32 word, u32 first, u32 width) { return word >> first & u32((u64{1} << width) - 1); }
constexpr bool bit(u32 word, u32 index) { return (word >> index & 1) != 0; }
constexpr i32 sign_extend(u32 value, u32 width) { return i32(value << (32 - width)) >> (32 - width); }

template <class T>
T load(const u8* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
void store(u8* to, T value) {
    std::memcpy(to, &value, sizeof value);
}

}  // namespace sim

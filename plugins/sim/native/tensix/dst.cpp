// Dst in the compute RISC-Vs' address space, which is how a kernel prints it (Dst.md).
#include "tensix/dst.hpp"

#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

// RISC_DEST_ACCESS_CTRL, for each thread.
constexpr std::array<ConfigField, kThreads> kAccess{{{3, 14, 5}, {3, 19, 5}, {3, 24, 5}}};
constexpr u32 kPackingThread = 2;  // the only one that can reach several values at once

struct Window {
    enum Format : u8 { kFp32, kInt32, kFp16, kBf16, kInt16, kInt8 };
    u32 format, value_bytes;
    bool is_raw, is_signed;
};

Window window_of(const Backend& backend, u32 thread, u32 offset, u32 size) {
    const u32 access = kAccess[thread].in(backend.config.of(thread)), format = access >> 2;
    const u32 bytes = format <= Window::kInt32 ? 4 : format <= Window::kInt16 ? 2 : 1;
    const bool fits = size == bytes || (size > bytes && thread == kPackingThread);
    if (format > Window::kInt8 || !fits || offset % size != 0) {
        stop(Blame::kUndefined, "a RISC-V access of %u bytes to Dst at offset 0x%x in format %u", size,
             offset, format);
    }
    return {format, bytes, bit(access, 0), (access & 3) == 0};
}

// Between sign and magnitude and two's complement, either way. Minus zero becomes zero.
u32 other_negative(u32 value, u32 sign) {
    return (value & sign) != 0 ? (sign - value) & (2 * sign - 1) : value;
}

// The lowest integer has no magnitude to match, and becomes the next.
u32 to_magnitude(u32 value, u32 sign) { return other_negative(value == sign ? value + 1 : value, sign); }

u32 from_dst(const Window& window, u32 value) {
    if (window.format == Window::kInt8) {
        const u32 magnitude = value >> 5 & 0xFF;
        return window.is_signed ? other_negative((magnitude & 0x7F) | (value >> 8 & 0x80), 0x80) : magnitude;
    }
    if (window.is_raw) return value;
    switch (window.format) {
        case Window::kFp32: return fp32_from_dst(value);
        case Window::kInt32: return other_negative(fp32_from_dst(value), 1U << 31);
        case Window::kFp16: return fp16_from_dst(value);
        case Window::kBf16: return bf16_from_dst(value);
        default: return window.is_signed ? other_negative(value, 0x8000) : value;
    }
}

u32 to_dst(const Window& window, u32 value) {
    if (window.format == Window::kInt8) {
        constexpr u32 kExponent = 16;
        // The hardware leaves the sign in the magnitude too.
        if (window.is_signed && bit(value, 7)) return 0x8000 | to_magnitude(value, 0x80) << 5 | kExponent;
        return value != 0 ? value << 5 | kExponent : 0;
    }
    if (window.is_raw) return value;
    switch (window.format) {
        case Window::kFp32: return fp32_to_dst(value);
        case Window::kInt32: return fp32_to_dst(to_magnitude(value, 1U << 31));
        case Window::kFp16: return fp16_to_dst(value);
        case Window::kBf16: return bf16_to_dst(value);
        default: return window.is_signed ? to_magnitude(value, 0x8000) : value;
    }
}

}  // namespace

u32 load_dst(const Backend& backend, u32 thread, u32 offset, u32 size) {
    const Window window = window_of(backend, thread, offset, size);
    const bool is_wide = window.value_bytes == 4;
    u32 result = 0;
    for (u32 byte = 0; byte < size; byte += window.value_bytes) {
        const u32 index = (offset + byte) / window.value_bytes, column = index % kColumns;
        const u32 row = DstRows(backend.config).of(index / kColumns, is_wide);
        u32 value = backend.dst.bits[row][column];
        if (is_wide) value = value << 16 | backend.dst.bits[row + DstRows::kLowHalf][column];
        result |= from_dst(window, backend.dst.is_valid[row] ? value : 0) << 8 * byte;
    }
    return result;
}

void store_dst(Backend& backend, u32 thread, u32 offset, u32 size, u32 value) {
    const Window window = window_of(backend, thread, offset, size);
    const bool is_wide = window.value_bytes == 4;
    for (u32 byte = 0; byte < size; byte += window.value_bytes) {
        const u32 index = (offset + byte) / window.value_bytes, column = index % kColumns;
        const u32 row = DstRows(backend.config).of(index / kColumns, is_wide);
        const u32 bits = to_dst(window, field(value, 8 * byte, 8 * window.value_bytes));
        backend.dst.bits[row][column] = u16(is_wide ? bits >> 16 : bits);
        if (is_wide) backend.dst.bits[row + DstRows::kLowHalf][column] = u16(bits);
        backend.dst.is_valid[row] = true;
    }
}

}  // namespace sim

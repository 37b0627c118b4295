// A core's circular buffers: where they lie, how far they have come, and who fills and empties them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "riscv/processor.hpp"

namespace sim {

// The addresses from `start` up to `end`.
struct Extent {
    i64 start = 0, end = 0;

    i64 size() const { return end - start; }
    bool has(i64 address) const { return start <= address && address < end; }
    bool overlaps(const Extent& other) const { return start < other.end && other.start < end; }
    auto operator<=>(const Extent&) const = default;
};

enum Counter : u8 { kPopped, kPushed };
constexpr Counter other(Counter counter) { return counter == kPushed ? kPopped : kPushed; }
constexpr u32 kBuffers = 64;

// A buffer's two counters are 16 bits wide, and lie among the registers of the stream of its number.
struct BufferCounter {
    u32 index;
    Counter counter;
};
std::optional<BufferCounter> counter_at(const Core& core, u32 address);

// A buffer's entry in a RISC-V's table, by offset.
constexpr u32 kEntryBytes = 32, kLimitField = 4, kReadPointer = 16, kWritePointer = 20, kOwnCounts = 24;

// For each processor that did a thing, the place where it last did, in the order in which they began to.
struct Actors {
    std::vector<Actor> all;

    const Actor* find(const Processor* processor) const;
    void note(const Actor& actor);
};

// The three compute processors run one kernel, and the first stands for it.
inline Role kernel_role(const Processor& processor) { return std::min(processor.role, kUnpack); }
inline bool is_same_kernel(const Processor& one, const Processor& another) {
    return &one.core == &another.core && kernel_role(one) == kernel_role(another);
}

struct Buffer : Extent {
    u32 index = 0;
    i64 page_bytes = 1, pages = 0;  // no pages for an index that the program did not define on this core
    std::array<i64, 2> counts{};
    std::array<Actors, 2> movers, waiters;
    bool is_shared = false, is_resized = false;
    u32 serial = 0;  // among all buffers of the launch

    i64 page_at(i64 address) const {
        return (address - start - (address < start ? page_bytes - 1 : 0)) / page_bytes;
    }
    Extent page(i64 number) const { return {start + number * page_bytes, start + (number + 1) * page_bytes}; }
    // The bytes of those pages, which are counted from the launch's first. The second part may be empty.
    std::array<Extent, 2> bytes_of(Extent numbers) const;
    // Whether it was pushed, and not yet popped.
    bool is_filled(i64 number) const;
    // Whether its kernel pops from this buffer, or has waited for it and does not fill it.
    bool is_taken_by(const Processor& processor) const;

    // A kernel has changed its table's entry by so many bytes.
    void note_store(Role role, u32 field, i64 step);
    // False if a kernel set the pointers itself, so that the counts do not say which page is meant.
    bool follows_its_counts() const;

private:
    std::array<std::array<std::optional<i64>, 2>, kProcessors> pointer_moves_;
};

// A remainder that is never negative.
constexpr i64 modulo(i64 value, i64 divisor) { return (value % divisor + divisor) % divisor; }

class Buffers {
public:
    Buffers();
    Buffers(const Buffers&) = delete;

    Buffer& operator[](u32 index) { return all_[index]; }
    // Of buffers that share their memory, one whose bit is in `preferred`, or else the largest.
    Buffer* at(i64 address, u64 preferred = 0) const;
    // As the firmware left it for the kernel, in units of so many bytes.
    void read_table(std::span<const u32> table, u32 unit, u32 l1_bytes);

    std::vector<Buffer*> defined;

private:
    std::array<Buffer, kBuffers> all_;
};

}  // namespace sim

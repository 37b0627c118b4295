// Memory that costs the host only the pages that are touched.
#pragma once

#include <sys/mman.h>

#include "base/stop.hpp"

namespace sim {

class Zeroed {
public:
    explicit Zeroed(u32 size) : size_(size) {
        void* at =
            mmap(nullptr, size + kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (at == MAP_FAILED || mprotect(at, size, PROT_READ | PROT_WRITE) != 0) {
            stop(Blame::kSimulator, "the host has no more memory");
        }
        bytes_ = static_cast<u8*>(at);
    }
    Zeroed(const Zeroed&) = delete;
    Zeroed& operator=(const Zeroed&) = delete;
    ~Zeroed() { munmap(bytes_, size_ + kFence); }

    u8* bytes() const { return bytes_; }
    u32* words() const { return reinterpret_cast<u32*>(bytes_); }
    u32 size() const { return size_; }
    bool holds(u64 address, u64 size) const { return address <= size_ && size <= size_ - address; }

private:
    static constexpr u64 kFence = 1 << 16;  // an overrun faults there: the address sanitizer sees no mapping
    u8* bytes_;
    u32 size_;
};

}  // namespace sim

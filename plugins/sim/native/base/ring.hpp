// A queue of a fixed size.
#pragma once

#include <array>

#include "base/bits.hpp"

namespace sim {

template <class T, u32 kSize>
class Ring {
public:
    u32 size() const { return end_ - first_; }
    bool empty() const { return end_ == first_; }
    bool full() const { return size() == kSize; }
    const T& front() const { return items_[first_ % kSize]; }
    void push(const T& item) { items_[end_++ % kSize] = item; }
    T pop() { return items_[first_++ % kSize]; }

private:
    static_assert((kSize & (kSize - 1)) == 0, "the counts wrap around");
    u32 first_ = 0, end_ = 0;
    std::array<T, kSize> items_{};
};

}  // namespace sim

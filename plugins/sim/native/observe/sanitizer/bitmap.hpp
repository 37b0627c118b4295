// A bit for each byte of a stretch of memory. Bytes outside it are left out.
#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "observe/buffers.hpp"

namespace sim {

class Bitmap {
public:
    void cover(Extent bytes) {
        covered_ = bytes;
        words_.assign(bytes.size() / 64 + 1, 0);
    }

    void fill(Extent bytes, bool value) {
        each_word(bytes, [&](i64 index, u64 mask) {
            words_[index] = value ? words_[index] | mask : words_[index] & ~mask;
            return false;
        });
    }

    // The first byte whose bit has that value.
    std::optional<i64> find(Extent bytes, bool value) const {
        std::optional<i64> found;
        each_word(bytes, [&](i64 index, u64 mask) {
            const u64 matches = (value ? words_[index] : ~words_[index]) & mask;
            if (matches != 0) found = covered_.start + 64 * index + std::countr_zero(matches);
            return matches != 0;
        });
        return found;
    }

private:
    template <class Visit>
    void each_word(Extent bytes, const Visit& visit) const {
        const i64 first = std::max(bytes.start, covered_.start) - covered_.start;
        const i64 last = std::min(bytes.end, covered_.end) - covered_.start - 1;
        if (last < first) return;
        u64 mask = ~u64{0} << first % 64;
        for (i64 index = first / 64; index < last / 64; ++index, mask = ~u64{0}) {
            if (visit(index, mask)) return;
        }
        visit(last / 64, mask & ~u64{0} >> (63 - last % 64));
    }

    Extent covered_;
    std::vector<u64> words_;
};

}  // namespace sim

// Whether an access stays inside its circular buffer. One outside all buffers is noted among the accesses.
#pragma once

#include "observe/sanitizer/accesses.hpp"

namespace sim {

// The origin of a buffer's pointers. No sum of others is likely to equal it.
constexpr Origin buffer_origin(u32 index) { return (fingerprint(1, index) << 38) | Origin{index} << 32; }
constexpr bool is_buffer_origin(Origin origin) {
    return origin == buffer_origin(origin >> 32 & (kBuffers - 1));
}

class Extents {
public:
    Extents(Tracker& tracker, Ledger& ledger, Accesses& accesses)
        : tracker_(tracker), ledger_(ledger), accesses_(accesses) {}

    // Both return the buffer that it is in. A Tensix unit has no origin, only the buffers `known` to its
    // thread.
    Buffer* here(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, u64 known = 0);
    // The far end of a transfer. A multicast may also reach cores that lack the buffer.
    const Buffer* there(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, Tile& peer);

private:
    Buffer* meant(Origin origin);
    void check(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, const Buffer* buffer,
               const Tile& bank);

    Tracker& tracker_;
    Ledger& ledger_;
    Accesses& accesses_;
};

}  // namespace sim

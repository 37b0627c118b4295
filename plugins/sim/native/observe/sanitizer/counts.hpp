// A kernel may push only what it has reserved, and pop only what it has waited for. It may also know from
// another buffer or a semaphore that there is room, or data, and that counts as well.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "observe/sanitizer/findings.hpp"

namespace sim {

class Counts {
public:
    Counts(Buffers& buffers, Findings& findings) : buffers_(buffers), findings_(findings) {}

    void looks(Processor& processor, BufferCounter which, u32 address);
    // It reads a semaphore, which could tell it anything.
    void hears(const Processor& processor);
    void moves(const Actor& actor, BufferCounter which, Extent pages);
    void reads(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes);
    // As far as its kernel knows.
    i64 popped(const Processor& processor, const Buffer& buffer) const;

private:
    // The least that each counter of each buffer is known to have reached.
    using Knowledge = std::array<i32, 2 * kBuffers>;
    // A load of a counter that ended a wait.
    struct Look {
        i64 seen;
        i64 awaited;  // the least count with which it would have gone on
        Actor actor;
    };

    struct Pop {
        Actor actor;
        i64 blind = 0;  // its pages, if it had read none of them
    };

    static u32 slot(u32 index, Counter counter) { return 2 * index + counter; }

    Buffers& buffers_;
    Findings& findings_;
    std::array<Knowledge, 3> seen_{}, implied_{};  // by kernel: in the counter itself, and in other ways
    // By kernel and buffer: the pages that it has waited for, and those up to the last that it has read.
    std::array<std::array<i64, kBuffers>, 3> awaited_{}, read_{};
    std::array<std::array<Pop, kBuffers>, 3> last_pops_;
    std::map<u32, Knowledge> told_;  // by slot: what the last to move it knew as it did
    std::map<std::pair<Role, u32>, std::vector<Look>> looks_;
};

}  // namespace sim

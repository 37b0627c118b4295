// Which bytes of a core's circular buffers were written, and whose turn each page is.
#pragma once

#include <map>

#include "observe/sanitizer/bitmap.hpp"
#include "observe/sanitizer/findings.hpp"

namespace sim {

class Pages {
public:
    Pages(Tracker& tracker, Findings& findings) : tracker_(tracker), findings_(findings) {}

    void start();
    void written(Extent bytes) {
        ever_written_.fill(bytes, true);
        fresh_.fill(bytes, true);
    }
    // Only who has waited for a page that was pushed may change it.
    void overwrites(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes);
    void uses(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes);
    void sends(const Actor& actor, const Buffer& buffer, i64 start);
    void moves(const Actor& actor, const Buffer& buffer, Counter counter, Extent bytes);

private:
    using Page = std::pair<u32, i64>;  // a buffer's index, and a number

    bool is_popped(i64 address) const;
    const Actor* blank_pusher(const Buffer& buffer, i64 page) const;
    void refills(const Actor& actor, const Buffer& buffer, i64 page);

    Tracker& tracker_;
    Findings& findings_;
    Bitmap ever_written_, fresh_;  // the second, since it was last popped
    std::map<Page, Actor> pushed_blank_;
    std::array<bool, kBuffers> is_begun_{};  // something has written to it, or asked the NoC to
    std::map<u32, Actor> early_pushes_;      // by buffer: a push that came before that
    // Pages that a kernel popped and then sent. That is a race only if another refills them.
    std::map<Page, std::pair<Actor, Actor>> sent_late_;
};

}  // namespace sim

// A page may be refilled only by who knows that it was popped. Between cores, semaphores carry that news.
// Any signal is taken to tell all that its core knew, and to tell the whole core that reads it.
#pragma once

#include <map>
#include <vector>

#include "observe/sanitizer/ledger.hpp"

namespace sim {

class Credits {
public:
    // By a buffer's serial: the least number of pages that were popped from it.
    using News = std::vector<i32>;

    Credits(const Buffers& buffers, Ledger& ledger) : buffers_(buffers), ledger_(ledger) {}

    void tell(News& news) const {
        news = known_;
        for (const Buffer* buffer : buffers_.defined) {
            if (news.size() <= buffer->serial) news.resize(buffer->serial + 1);
            news[buffer->serial] = buffer->counts[kPopped];
        }
    }

    void receives(u32 address, const News& news) { merge(unread_[address / 16], news); }

    void loads(u32 address) {
        if (const auto found = unread_.find(address / 16); found != unread_.end()) {
            merge(known_, found->second);
            found->second.clear();
        }
    }

    i64 popped(const Buffer& buffer) const {
        return buffer.serial < known_.size() ? known_[buffer.serial] : 0;
    }

    // `popped` is what the actor knows of that count. `owner` is given for another core's buffer.
    void fills(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes, i64 popped,
               const Core* owner = nullptr) {
        if (buffer.is_shared || popped >= buffer.counts[kPopped]) return;
        const i64 last_pushed = buffer.counts[kPushed] - 1;
        for (i64 page = buffer.page_at(bytes.start);
             page <= std::min(buffer.page_at(bytes.end - 1), buffer.pages - 1); ++page) {
            // One that is not yet popped is an overwrite, which is reported as that.
            const i64 use = last_pushed - modulo(last_pushed - page, buffer.pages);
            if (use < popped || use >= buffer.counts[kPopped]) continue;
            const Actor& popper = buffer.movers[kPopped].all.back();
            ledger_.add({.kind = "not_freed",
                         .actor = actor,
                         .mentioned = popper,
                         .by_counts = &buffer,
                         .unless_tensor = buffer},
                        [&] {
                            return join(deed.words, " page ", page, " of buffer ", buffer.index,
                                        owner != nullptr ? join(" of ", owner->name) : Text(),
                                        " at {0} without knowing that it was popped, at {1}. ",
                                        owner != nullptr ? "Wait for a signal that it has room"
                                                         : "Call cb_reserve_back() first");
                        });
            return;
        }
    }

private:
    static void merge(News& into, const News& from) {
        if (into.size() < from.size()) into.resize(from.size());
        for (size_t index = 0; index < from.size(); ++index) into[index] = std::max(into[index], from[index]);
    }

    const Buffers& buffers_;
    Ledger& ledger_;
    News known_;
    std::map<u32, News> unread_;
};

}  // namespace sim

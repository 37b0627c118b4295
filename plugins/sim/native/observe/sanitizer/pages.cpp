#include "observe/sanitizer/pages.hpp"

namespace sim {

void Pages::start() {
    const CheckOrder& order = findings_.order;
    u8* const l1 = tracker_.core.l1.bytes();
    Extent all{tracker_.core.l1.size(), 0};
    for (const Buffer* buffer : tracker_.buffers.defined) {
        all = {std::min(all.start, buffer->start), std::max(all.end, buffer->end)};
        if ((order.zero_unwritten >> buffer->index & 1) != 0) {
            std::memset(l1 + buffer->start, 0, buffer->size());
        } else if (buffer->end <= order.floor && !buffer->is_shared) {  // or an earlier op's data would do
            std::fill_n(tracker_.core.l1.words() + (buffer->start + 3) / 4,
                        (buffer->size() - (-buffer->start & 3)) / 4, order.poison);
        }
    }
    all.start = std::min(all.start, all.end);
    ever_written_.cover(all);
    fresh_.cover(all);
}

bool Pages::is_popped(i64 address) const {
    return fresh_.find({address, address + 1}, false) && ever_written_.find({address, address + 1}, true);
}

const Actor* Pages::blank_pusher(const Buffer& buffer, i64 page) const {
    const auto found = pushed_blank_.find({buffer.index, page});
    return found != pushed_blank_.end() ? &found->second : nullptr;
}

void Pages::overwrites(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes) {
    is_begun_[buffer.index] = true;
    const auto early = early_pushes_.find(buffer.index);
    if (early != early_pushes_.end() && early->second.processor == actor.processor && &deed != &kWrites) {
        findings_.clues.add(
            {.kind = "pushed_early", .actor = early->second, .mentioned = actor, .unless_tensor = buffer},
            [&] {
                return join("pushes to buffer ", buffer.index, " at {0} before it ", deed.words,
                            " it at {1}. Put cb_push_back() after the page is written");
            });
    }
    if (buffer.counts[kPushed] <= buffer.counts[kPopped] || buffer.is_shared) return;
    i64 page = buffer.page_at(bytes.start);
    const i64 end = std::min(buffer.page_at(bytes.end - 1) + 1, buffer.pages);
    while (page < end && !buffer.is_filled(page)) ++page;
    if (page >= end || buffer.is_taken_by(*actor.processor)) return;
    const Core& sender = actor.processor->core;
    const bool is_landing = &deed == &kWrites;  // over the NoC, perhaps from this same core
    if (const Actor* pusher = is_landing ? blank_pusher(buffer, page) : nullptr) {
        findings_.faults.add({.kind = "not_landed",
                              .actor = *pusher,
                              .mentioned = actor,
                              .by_counts = &buffer,
                              .unless_tensor = buffer},
                             [&] {
                                 return join("pushes a page of buffer ", buffer.index,
                                             " at {0} before the data which ", sender.name,
                                             " sends from {1} has landed");
                             });
        return;
    }
    findings_.faults.add({.kind = "overwritten",
                          .actor = actor,
                          .did_harm = true,
                          .by_counts = &buffer,
                          .unless_tensor = buffer},
                         [&] {
                             return join(deed.words, " page ", page, " of buffer ", buffer.index,
                                         &sender != &tracker_.core ? " of another core" : "",
                                         " at {0}, which was pushed and is not yet popped");
                         });
}

void Pages::uses(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes) {
    const std::optional<i64> unwritten = ever_written_.find(bytes, false);
    if (!unwritten && !is_popped(bytes.start)) return;
    const i64 page = buffer.page_at(unwritten.value_or(bytes.start));
    const Actor* const pusher = blank_pusher(buffer, page);
    if (!unwritten && pusher == nullptr)
        return;  // a kernel may keep a part of a page, or send a popped one on
    const Finding finding{.kind = unwritten ? "unwritten" : "stale",
                          .actor = actor,
                          .mentioned = pusher != nullptr ? *pusher : Actor{},
                          .by_counts = unwritten ? nullptr : &buffer,
                          .unless_tensor = buffer,
                          .buffer = i32(buffer.index)};
    findings_.suspects.add(finding, [&] {
        return join(deed.words, fresh_.find(buffer.page(page), true) ? " bytes" : " a page", " of buffer ",
                    buffer.index, " at {0} that nothing wrote", unwritten ? "" : " since it was last popped",
                    pusher != nullptr ? join("; ", title(*pusher->processor), " pushed it at {1}") : Text());
    });
}

void Pages::sends(const Actor& actor, const Buffer& buffer, i64 start) {
    const Actor* const popper = buffer.movers[kPopped].find(actor.processor);
    if (popper != nullptr && is_popped(start) && !buffer.is_filled(buffer.page_at(start))) {
        sent_late_[{buffer.index, buffer.page_at(start)}] = {*popper, actor};
    }
}

void Pages::moves(const Actor& actor, const Buffer& buffer, Counter counter, Extent bytes) {
    if (counter == kPopped) {
        if (!buffer.is_shared) fresh_.fill(bytes, false);
        return;
    }
    if (!buffer.is_shared && !is_begun_[buffer.index]) early_pushes_.try_emplace(buffer.index, actor);
    for (i64 page = buffer.page_at(bytes.start); page < buffer.pages && buffer.page(page).start < bytes.end;
         ++page) {
        pushed_blank_.erase({buffer.index, page});
        refills(actor, buffer, page);
        if (fresh_.find(buffer.page(page), true)) continue;
        pushed_blank_[{buffer.index, page}] = actor;
        if ((findings_.order.zero_stale >> buffer.index & 1) != 0) {
            std::memset(tracker_.core.l1.bytes() + buffer.page(page).start, 0, buffer.page_bytes);
        }
    }
}

void Pages::refills(const Actor& actor, const Buffer& buffer, i64 page) {
    const auto late = sent_late_.find({buffer.index, page});
    if (late == sent_late_.end()) return;
    const auto [popper, sender] = late->second;
    sent_late_.erase(late);
    if (popper.processor == actor.processor) return;
    findings_.faults.add({.kind = "popped_in_flight",
                          .actor = popper,
                          .mentioned = sender,
                          .by_counts = &buffer,
                          .unless_tensor = buffer},
                         [&] {
                             return join(
                                 "pops a page of buffer ", buffer.index,
                                 " at {0} before the write from {1} reads it, "
                                 "and the page is refilled. Put the pop after that write and its barrier");
                         });
}

}  // namespace sim

#include "observe/sanitizer/counts.hpp"

#include "observe/lookahead.hpp"

namespace sim {
namespace {

constexpr size_t kMostLooks = 64;

template <class Knowledge>
void merge(Knowledge& into, const Knowledge& from) {
    for (size_t index = 0; index < into.size(); ++index) into[index] = std::max(into[index], from[index]);
}

}  // namespace

void Counts::looks(Processor& processor, BufferCounter which, u32 address) {
    const Buffer& buffer = buffers_[which.index];
    const u32 own = slot(which.index, which.counter);
    const i64 count = buffer.counts[which.counter];
    Knowledge& implied = implied_[kernel_role(processor)];
    seen_[kernel_role(processor)][own] = count;
    if (const auto told = told_.find(own); told != told_.end()) {
        const i32 before = implied[own];
        merge(implied, told->second);
        implied[own] = before;
    }
    // How many pages the kernel asked for shows in which values would make it wait. A compute kernel's
    // own count runs ahead of the register, so the search comes down from above.
    const auto waits = [&](i64 value) { return would_wait(processor, address, value & 0xFFFF, false); };
    std::vector<Look>& looks = looks_[{processor.role, own}];
    if (waits(count)) return;
    const i64 least = buffer.counts[other(which.counter)] - (which.counter == kPopped ? buffer.pages : 0);
    i64 awaited = count;
    for (i64 step = 1; step != 0;) {  // in steps that double until one goes too far
        const bool passes = awaited - step >= least && !waits(awaited - step);
        awaited -= passes ? step : 0;
        step = passes ? 2 * step : step / 2;
    }
    if (looks.size() < kMostLooks) looks.push_back({count, awaited, processor.actor()});
    if (which.counter == kPushed) {
        i64& most = awaited_[kernel_role(processor)][which.index];
        most = std::max(most, awaited > least ? awaited : count);  // a mere query tells it all that there is
    }
}

// Which use of the page it means follows from its own pops, and not from how far the other kernel has come.
void Counts::reads(const Actor& actor, const Deed& deed, const Buffer& buffer, Extent bytes) {
    const Role kernel = kernel_role(*actor.processor);
    if (buffer.is_shared || buffer.pages == 0 || bytes.end > buffer.end) return;
    const i64 popped = buffer.counts[kPopped];
    const i64 needed = popped + modulo(buffer.page_at(bytes.end - 1) - popped, buffer.pages) + 1;
    read_[kernel][buffer.index] = std::max(read_[kernel][buffer.index], needed);
    // The packer runs behind the unpacker, so a compute kernel must wait even for its own pushes.
    const auto is_its = [&](const Actor& each) { return is_same_kernel(*each.processor, *actor.processor); };
    const bool fills_it = std::ranges::any_of(buffer.movers[kPushed].all, is_its) ||
                          std::ranges::any_of(buffer.waiters[kPopped].all, is_its);
    const i64 implied = fills_it ? 0 : implied_[kernel][slot(buffer.index, kPushed)];
    if (needed <= std::max(awaited_[kernel][buffer.index], implied) || (fills_it && kernel != kUnpack))
        return;
    const auto& [pop, blind] = last_pops_[kernel][buffer.index];
    const i64 has = std::max(awaited_[kernel][buffer.index] - popped, i64{0}), ahead = needed - popped;
    // A page nearer behind the front than ahead of its wait is one that it popped, and kept a pointer to.
    const bool is_behind = pop.processor != nullptr && buffer.pages - ahead + 1 < ahead - has;
    const bool is_after_pop = is_behind || blind != 0;
    const bool is_wrong_page = is_after_pop ? ahead <= blind : needed > buffer.counts[kPushed];
    findings_.undecided.add(
        {.kind = is_after_pop ? "popped_early" : "not_waited",
         .actor = is_after_pop ? pop : actor,
         .mentioned = is_after_pop ? actor : Actor{},
         .did_harm = is_wrong_page,
         .by_counts = &buffer,
         .unless_tensor = buffer,
         .buffer = i32(buffer.index)},
        [&] {
            if (is_after_pop) {
                return join("pops from buffer ", buffer.index, " at {0} before it ", deed.words,
                            " it at {1}, ",
                            is_wrong_page ? "which then takes the next page" : "by when it may be refilled",
                            ". Put cb_pop_front() after the last use");
            }
            return join(deed.words, " page ", ahead - 1, " from the front of buffer ", buffer.index,
                        " at {0}, but has waited for ",
                        has == 0 ? join("none") : join("only ", Counted{has, "page"}),
                        ". Call cb_wait_front(", buffer.index, ", ", ahead, ") first");
        });
}

void Counts::hears(const Processor& processor) {
    Knowledge& implied = implied_[kernel_role(processor)];
    for (const Buffer* buffer : buffers_.defined) {
        for (const Counter counter : {kPopped, kPushed})
            implied[slot(buffer->index, counter)] = buffer->counts[counter];
    }
}

i64 Counts::popped(const Processor& processor, const Buffer& buffer) const {
    const u32 key = slot(buffer.index, kPopped);
    return std::max(seen_[kernel_role(processor)][key], implied_[kernel_role(processor)][key]);
}

void Counts::moves(const Actor& actor, BufferCounter which, Extent pages) {
    const Buffer& buffer = buffers_[which.index];
    const bool pushes = which.counter == kPushed;
    const u32 own = slot(which.index, which.counter), opposite = slot(which.index, other(which.counter));
    Knowledge& implied = implied_[kernel_role(*actor.processor)];
    implied[own] = pages.end;
    if (const Role kernel = kernel_role(*actor.processor); !pushes) {
        last_pops_[kernel][which.index] = {actor,
                                           read_[kernel][which.index] <= pages.start ? pages.size() : 0};
    }
    Knowledge& known = told_[own] = implied;
    merge(known, seen_[kernel_role(*actor.processor)]);

    const i64 needed = pages.end - (pushes ? buffer.pages : 0);  // of the other counter
    std::vector<Look>& looks = looks_[{actor.processor->role, opposite}];
    const auto best = std::ranges::max_element(looks, {}, &Look::awaited);
    const i64 granted = best == looks.end() ? 0 : pages.size() - (needed - best->awaited);
    const bool is_sure = (0 < needed && needed <= implied[opposite]) || buffer.pages == 0;
    if (!is_sure && granted < pages.size()) {
        const bool is_short = granted > 0 && looks.size() < kMostLooks;
        const char* const asked = pushes ? "reserved" : "waited for";
        if (is_short || known[opposite] < needed) {
            findings_.faults.add({.kind = pushes ? "over_pushed" : "over_popped",
                                  .actor = actor,
                                  .mentioned = is_short ? best->actor : Actor{},
                                  .unless_tensor = buffer},
                                 [&] {
                                     return join(
                                         pushes ? "pushes " : "pops ", Counted{pages.size(), "page"},
                                         pushes ? " to" : " from", " buffer ", buffer.index, " at {0}",
                                         is_short ? join(", but ", asked, " only ", granted, ", at {1}")
                                                  : join(" that it has not ", asked));
                                 });
        }
    }
    const bool has_read_more = !pushes && read_[kernel_role(*actor.processor)][which.index] > pages.end;
    if (has_read_more && granted > pages.size() && buffer.pages != 0 &&
        pages.end % buffer.pages + granted > buffer.pages) {
        findings_.lapses.add(
            {.kind = "short_pop", .actor = actor, .mentioned = best->actor, .unless_tensor = buffer}, [&] {
                return join("pops ", Counted{pages.size(), "page"}, " from buffer ", buffer.index,
                            " at {0}, but waited for ", granted, ", at {1}, so its next ", granted,
                            " cross the buffer's end. Pop as many as it waits for");
            });
    }
    std::erase_if(looks, [needed](const Look& look) { return look.seen <= needed; });
}

}  // namespace sim

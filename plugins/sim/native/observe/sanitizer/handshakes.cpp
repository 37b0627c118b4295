#include "observe/sanitizer/handshakes.hpp"

#include "observe/lookahead.hpp"

namespace sim {
namespace {

constexpr u32 kMostOvershoot = 256;

}  // namespace

void Handshakes::receives(const Request& request) {
    if (!request.is_signal() || request.remote >= tracker_.l1_base || request.actor.processor == nullptr)
        return;
    Semaphore& semaphore = semaphores_[request.remote];
    if (request.sender == &tracker_.core) {
        semaphore.wait.reset();  // as by an atomic that takes the count off
        return;
    }
    semaphore.signallers[request.sender->number] = request.actor;
    semaphore.is_counted |= request.kind == Request::kAtomic;
}

void Handshakes::loads(Processor& processor, u32 address) {
    if (!tracker_.is_semaphore(address)) return;
    Semaphore& semaphore = semaphores_[address];
    semaphore.is_read = true;
    const u32 held = tracker_.core.l1.words()[address / 4];
    const auto waits = [&](u32 value) { return would_wait(processor, address, value, false); };
    if (semaphore.signallers.empty() || held == 0 || waits(held)) return;
    // The wait was given more than it asked for, which hides a request for too little. A trial can tell.
    if (!waits(held - 1)) {
        findings_.undecided.add({"slack", processor.actor(), semaphore.signallers.begin()->second},
                                [] { return join("waits at {0} for less than {1} has signalled"); });
    }
    if (!waits(0)) return;
    if (waits(held - 1) && waits(held + 1)) findings_.races.awaits_exactly(processor.actor(), address, held);
    u32 too_low = 0, enough = held;
    for (u32 next = held - 1; next > too_low; next = too_low + (enough - too_low) / 2)
        (waits(next) ? too_low : enough) = next;
    if (semaphore.wait && semaphore.wait->value == enough) {
        findings_.lapses.add({"no_reset", processor.actor(), semaphore.signallers.begin()->second}, [&] {
            return join(
                "waits at {0} for ", tracker_.word_name(address),
                ", which still holds the last round's signal from {1}, so the wait ends at once. Reset "
                "it with noc_semaphore_set() before asking for more");
        });
    }
    semaphore.wait = {processor.actor(), enough};
}

void Handshakes::stores(const Actor& actor, u32 address) {
    if (!tracker_.is_semaphore(address)) return;
    Semaphore& semaphore = semaphores_[address];
    semaphore.setter = actor;
    ++semaphore.sets;
    const std::optional<Wait> wait = std::exchange(semaphore.wait, {});
    if (wait && (!semaphore.highest_reset || semaphore.highest_reset->value < wait->value))
        semaphore.highest_reset = wait;
}

// A count that has passed the value of a wait never comes back to it.
void Handshakes::check_overshoot(Processor& processor, u32 address, const Semaphore& semaphore) {
    const u32 held = tracker_.core.l1.words()[address / 4];
    const auto waits = [&](u32 value) { return would_wait(processor, address, value, false); };
    if (!processor.in_kernel() || !waits(held)) return;
    for (u32 value = held - 1; value < held && value != 0 && held - value <= kMostOvershoot; --value) {
        if (waits(value)) continue;
        const bool is_again = semaphore.wait && semaphore.wait->value == value;
        findings_.faults.add(
            {is_again ? "no_reset" : "short_wait", processor.actor(), semaphore.signallers.begin()->second},
            [&] {
                return join("waits at {0} for ", tracker_.word_name(address), " to be ", value,
                            ", but signals such as that from {1} have taken it to ", held,
                            is_again ? ". Reset it with noc_semaphore_set() after each wait"
                                     : ". Wait for their full count, or use noc_semaphore_wait_min()");
            });
        return;
    }
}

void Handshakes::concludes(bool has_ended) {
    for (const auto& [address, semaphore] : semaphores_) {
        if (semaphore.signallers.empty() || !tracker_.is_semaphore(address)) continue;
        for (const Role role : {kWriter, kReader}) {
            if (!has_ended && semaphore.is_counted)
                check_overshoot(tracker_.core.processors[role], address, semaphore);
        }
        const Text name = tracker_.word_name(address);
        const Actor& signal = semaphore.signallers.begin()->second;
        const std::optional<Wait>& wait = semaphore.highest_reset;
        const size_t cores = semaphore.signallers.size();
        // A core that is stuck may not have come to its wait, unless it has gone round its loop.
        const auto runs = [&](Role role) { return tracker_.core.processors[role].in_kernel(); };
        if (!semaphore.is_read && (has_ended || semaphore.sets > 1 || !(runs(kReader) || runs(kWriter)))) {
            const Actor own =
                semaphore.sets != 0 ? semaphore.setter : Actor{&tracker_.core.processors[kReader], {}};
            findings_.lapses.add(
                {.kind = "no_wait", .actor = own, .mentioned = signal, .buffer = i32(address)}, [&] {
                    return join("Nothing on ", tracker_.core.name, " waits for ", name, ", which ",
                                signal.processor->core.name,
                                " signals at {1}. Call noc_semaphore_wait() first");
                });
        } else if (semaphore.is_counted && wait && wait->value < cores) {
            findings_.lapses.add({"short_wait", wait->actor, signal}, [&] {
                return join("waits at {0} for ", name, " to reach ", wait->value, " and resets it, but ",
                            cores, " cores signal it, as at {1}. Wait for all ", cores);
            });
        }
    }
}

}  // namespace sim

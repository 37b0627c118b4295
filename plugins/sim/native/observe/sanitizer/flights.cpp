#include "observe/sanitizer/flights.hpp"

namespace sim {
namespace {

Text too_early(const Request& write) {
    return join(" without knowing that the data which ", write.sender->name, " sends from {1} has landed");
}

}  // namespace

void Flights::issues(Request& request, bool to_a_tensor) {
    if (request.kind == Request::kAtomic) {
        if (request.unanswered != 0) atomics_.add(request, {});
        return;
    }
    if (to_a_tensor && request.kind == Request::kWrite && request.unanswered != 0) outputs_.add(request, {});
    if (!request.is_inline())
        (request.kind == Request::kRead ? reads_ : writes_).add(request, near_end(request));
}

void Flights::receives(Request& request) {
    if (!incoming_.drop([&](const Request& each) { return &each == &request; })) return;
    for (Transfers& unheard : unheard_) unheard.add(request, far_end(request));
}

void Flights::sees_counter(u32 noc, u32 counter) {
    const auto counts = [=](const Request& each) {
        return each.noc == noc && (counter < Interface::kOutstanding || each.transaction == counter % 16);
    };
    const auto is_answered = [&](const Request& each) { return each.unanswered == 0 && counts(each); };
    const bool is_outstanding = counter - Interface::kOutstanding < 16;
    const bool tells_of_acknowledgements = is_outstanding || counter == Interface::kWritesAcknowledged;
    if (is_outstanding || counter == Interface::kReadsAnswered) reads_.drop(is_answered);
    if (is_outstanding || counter == Interface::kAtomicsAnswered) atomics_.drop(is_answered);
    if (tells_of_acknowledgements) outputs_.drop(is_answered);
    if (tells_of_acknowledgements || counter - Interface::kFlitsWritten < 4 ||
        counter - Interface::kOutgoing < 16) {
        writes_.drop([&](const Request& each) { return each.is_sent && counts(each); });
    }
}

void Flights::hears(const Processor& processor, bool is_signal) {
    if (is_signal) {
        const auto has_landed = [&](const Request& each) {
            return each.unserved == 0 && each.actor.processor == &processor;
        };
        writes_.drop(has_landed);
        outputs_.drop(has_landed);
    }
    if (!processor.is_compute()) unheard_[processor.role].all.clear();
}

void Flights::pushes(const Actor& actor, const Buffer& buffer, Extent bytes) {
    const auto pushing = [&] { return join("pushes a page of buffer ", buffer.index, " at {0}"); };
    if (const Request* read = reads_.find(bytes)) {
        ledger_.add(
            {.kind = "pushed_in_flight", .actor = actor, .mentioned = read->actor, .by_counts = &buffer},
            [&] {
                return pushing() << " while the read into it from {1} is in flight. Put "
                                    "noc_async_read_barrier() before the push";
            });
        return;
    }
    const Request* write = incoming_.find(bytes);
    if (write == nullptr && !actor.processor->is_compute())
        write = unheard_[actor.processor->role].find(bytes);
    if (write == nullptr) return;
    ledger_.add({.kind = "not_landed", .actor = actor, .mentioned = write->actor, .by_counts = &buffer},
                [&] { return pushing() << too_early(*write); });
}

// A page that another processor sends on may be popped, if that one keeps it from being refilled.
void Flights::pops(const Actor& actor, const Buffer& buffer, Extent bytes) {
    const Request* const write =
        writes_.find(bytes, [&](const Request& each) { return each.actor.processor == actor.processor; });
    if (write == nullptr) return;
    ledger_.add({.kind = "popped_in_flight",
                 .actor = actor,
                 .mentioned = write->actor,
                 .by_counts = &buffer,
                 .unless_tensor = buffer},
                [&] {
                    return join("pops a page of buffer ", buffer.index,
                                " at {0} while the write from {1} still reads it. "
                                "Put noc_async_write_barrier() or noc_async_writes_flushed() before the pop");
                });
}

Text Flights::name(const Buffer* buffer, Extent bytes) const {
    return buffer != nullptr ? join("buffer ", buffer->index) : tracker_.word_name(bytes.start);
}

void Flights::uses(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes) {
    const auto doing = [&] { return join(deed.words, " ", name(buffer, bytes), " at {0}"); };
    if (const Request* read = reads_.find(bytes)) {
        ledger_.add({"used_in_flight", actor, read->actor, read->unanswered != 0}, [&] {
            return doing() << " while the read into it from {1} is in flight. Put noc_async_read_barrier() "
                              "between them";
        });
    } else if (const Request* write = incoming_.find(bytes)) {
        ledger_.add({"not_landed", actor, write->actor, true}, [&] { return doing() << too_early(*write); });
    }
}

void Flights::is_read(const Actor& actor, Extent bytes) {
    const Request* const read = reads_.find(bytes);
    if (read == nullptr) return;
    ledger_.add({"used_in_flight", actor, read->actor}, [&] {
        const Buffer* const buffer = tracker_.buffers.at(bytes.start);
        return join("reads ",
                    buffer != nullptr ? join("buffer ", buffer->index) : join(Hex{u64(bytes.start)}), " of ",
                    tracker_.core.name, " at {0} while the read into it from {1} is in flight");
    });
}

// Another processor may have learnt in some other way that a write has left. A semaphore's few bytes leave
// before any later transfer can be answered, so they need no barrier.
void Flights::overwrites(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes) {
    // One line that reads into the same place again and again does not want the data.
    if (const Request* read = reads_.find(bytes, [&](const Request& each) { return each.actor != actor; })) {
        ledger_.add({"overlapping_reads", actor, read->actor}, [&] {
            return join(deed.words, " ", name(buffer, bytes),
                        " at {0} while the read into it from {1} is in flight, so either "
                        "may land last. Put noc_async_read_barrier() between them");
        });
    }
    const Request* const write = writes_.find(bytes, [&](const Request& each) {
        return !each.is_sent || (each.actor.processor == actor.processor && !each.is_signal());
    });
    if (write == nullptr) return;
    ledger_.add({"reused_in_flight", actor, write->actor, !write->is_sent}, [&] {
        return join(
            deed.words, " ", name(buffer, bytes),
            " at {0} while the write from {1} still reads it. Put noc_async_writes_flushed() between them");
    });
}

void Flights::ends(const Processor& processor) {
    for (const Transfers* kept : {&outputs_, &writes_, &reads_, &atomics_}) {
        const char* const what = kept == &reads_ ? "read" : kept == &atomics_ ? "atomic" : "write";
        i64 count = 0;
        Actor last;
        for (const Transfers::Entry& each : kept->all) {
            if (each.request->actor.processor != &processor ||
                (kept == &writes_ && each.request->is_signal()))
                continue;
            ++count;
            last = each.request->actor;
        }
        if (count == 0) continue;
        ledger_.add({"ended_in_flight", last}, [&] {
            return join("ends with ", Counted{count, what}, " in flight, the last from {0}. Put noc_async_",
                        what, "_barrier() at its end");
        });
    }
}

}  // namespace sim

#include "observe/sanitizer/ledger.hpp"

namespace sim {
namespace {

// Its counts are for another kernel, so this one learns in some other way that the data is there.
bool is_borrowed(const Buffer& buffer, const Processor& processor) {
    const auto takes = [&](const Actor& each) { return buffer.is_taken_by(*each.processor); };
    return !buffer.is_taken_by(processor) && std::ranges::any_of(buffer.waiters[kPushed].all, takes);
}

}  // namespace

Text* Ledger::note(const Finding& finding) {
    u64 kind = 0;
    for (const char* letter = finding.kind; *letter != 0; ++letter) kind = kind * 131 + *letter;
    const i32 buffer = finding.by_counts != nullptr ? i32(finding.by_counts->index) : finding.buffer;
    Entry*& entry = known_[{finding.actor, buffer, kind}];
    if (entry != nullptr) {
        entry->fault.did_harm |= finding.did_harm;
        return nullptr;
    }
    entries_.push_back({{.kind = finding.kind,
                         .actors = {finding.actor, finding.mentioned},
                         .did_harm = finding.did_harm,
                         .unless_tensor = finding.unless_tensor,
                         .buffer = finding.buffer,
                         .order = found_++},
                        finding.by_counts,
                        finding.only_if_stuck});
    entry = &entries_.back();
    return &entry->fault.text;
}

void Ledger::write(Json& json, bool has_ended) const {
    for (auto [fault, buffer, only_if_stuck] : entries_) {
        if (only_if_stuck && has_ended) continue;
        if (buffer != nullptr) {
            if (has_ended ? !buffer->follows_its_counts() : buffer->is_resized) continue;
            // A buffer that nothing pushes to is scratch space, for which there is nothing to wait.
            const bool is_pushed_to = buffer->counts[kPushed] != 0 || !buffer->waiters[kPopped].all.empty();
            if (std::strcmp(fault.kind, "not_waited") == 0) {
                const Actor* const pusher = buffer->movers[kPushed].find(fault.actors[0].processor);
                if (!is_pushed_to || pusher != nullptr || is_borrowed(*buffer, *fault.actors[0].processor))
                    continue;
                const Actors& fillers =
                    buffer->waiters[kPopped].all.empty() ? buffer->movers[kPushed] : buffer->waiters[kPopped];
                fault.actors[1] = fillers.all[0];
            }
            // A kernel may add to its own pushed page, and only later show that it takes it too.
            if (std::strcmp(fault.kind, "overwritten") == 0 &&
                buffer->is_taken_by(*fault.actors[0].processor))
                continue;
        }
        fault.write(json);
    }
}

}  // namespace sim

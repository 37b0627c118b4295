#include "observe/sampler.hpp"

#include <algorithm>

namespace sim {

void History::add(Cycle start, Cycle end, const Step& step) {
    if (end <= start) return;
    const auto [entry, is_new] = numbers_.try_emplace(step, steps_.size());
    if (is_new) steps_.push_back(step);
    if (!marks_.empty() && Cycle(marks_.back().start) == start) marks_.pop_back();
    marks_.push_back({u64(start), entry->second});
    marks_.push_back({u64(end), kIdle});
}

size_t History::count_before(Cycle cycle) const {
    const auto is_earlier = [&](Mark mark) { return Cycle(mark.start) < cycle; };
    return std::partition_point(marks_.begin(), marks_.end(), is_earlier) - marks_.begin();
}

std::optional<History::Span> History::before(Cycle cycle) const {
    size_t count = count_before(cycle);
    if (count != 0 && marks_[count - 1].step == kIdle) --count;
    return count != 0 ? std::optional(span(count - 1)) : std::nullopt;
}

// A RISC-V that ran ahead of the chip would be seen at the wrong line.
Sampler::Sampler(Tracker& tracker) : tracker_(tracker) {
    tracker.samples = true;
    tracker.core.coprocessor.matrix_cycles = tracker.core.coprocessor.vector_cycles = 0;
    for (Processor& processor : tracker.core.processors) processor.lead = 0;
}

Sampler::~Sampler() {
    for (Processor& processor : tracker_.core.processors) processor.lead = Processor::kLead;
}

void Sampler::loads(Processor& processor, u32 address) {
    Track& track = tracks_[processor.role];
    const std::pair now{address, processor.polling.effects};
    // A load of data is looked into only when it comes round again.
    const bool may_wait =
        address >= Core::kRegisters || std::exchange(track.loads[processor.pc], now) == now || track.wait;
    const std::optional<Loop> loop = may_wait ? loop_of(processor, false) : std::nullopt;
    if (!loop || loop->find(address) == nullptr) {
        if (track.wait) {
            const auto changed = std::ranges::find_if(track.loop, [&](const Polled& each) {
                return *shared_word(processor.core, each.address) != each.value;
            });
            track.ended_by = changed != track.loop.end() ? changed->address : track.wait->awaited;
        }
        track.wait.reset();
        return;
    }
    track.loop.clear();
    for (const Loop::Poll& poll : loop->polls) {
        track.loop.push_back({poll.address, poll.pc, *shared_word(processor.core, poll.address)});
    }
    if (track.wait && loop->find(track.wait->awaited) != nullptr) return;
    track.wait = State{processor.place(), address};
    track.ended_by.reset();
    const bool reads = reason_for(processor, address).first.kind == Reason::kReads;
    i64& most = track.in_flight[processor.place()];
    most = std::max(most, track.unanswered[reads ? Request::kRead : Request::kWrite]);
}

void Sampler::issues(const Request& request) {
    Track& track = tracks_[request.actor.processor->role];
    track.last_kind = request.kind;
    track.unanswered[request.kind] += request.unanswered != 0 ? 1 : 0;
    const Traffic data = request.has(Request::kMulticast) ? kMulticasts : kWrites;
    track.traffic[request.kind == Request::kRead ? kReads : request.is_signal() ? kSignals : data] = true;
    if (request.kind == Request::kAtomic) return;
    noc_bytes += request.size;
    if (!request.deliveries.empty() && request.deliveries[0].peer->kind == Tile::Kind::kDram)
        dram_bytes += request.size;
}

void Sampler::is_answered(const Request& request) {
    --tracks_[request.actor.processor->role].unanswered[request.kind];
}

// A compute processor is where its Tensix thread is, while that has work.
std::optional<Sampler::State> Sampler::state_of(Processor& processor, Cycle now) {
    if (processor.is_compute()) {
        const Coprocessor& coprocessor = processor.core.coprocessor;
        const u32 number = processor.role - kUnpack;
        const Coprocessor::Thread& thread = coprocessor.threads[number];
        const std::optional<u32> awaited = coprocessor.awaited(number);
        if (!thread.frontend.empty()) return State{thread.frontend.next().place, awaited.value_or(kBusy)};
        if (awaited || coprocessor.is_executing(number, now))
            return State{thread.last.place, awaited.value_or(kBusy)};
    }
    if (!processor.in_kernel()) return std::nullopt;
    return tracks_[processor.role].wait.value_or(State{processor.place(), kBusy});
}

void Sampler::sample(Cycle now) {
    for (Processor& processor : tracker_.core.processors) {
        Track& track = tracks_[processor.role];
        const std::optional<State> state = state_of(processor, now);
        if (state == track.state) continue;
        close(processor, now);
        track.state = state;
        track.since = now;
    }
}

void Sampler::finish(Cycle now) {
    for (Processor& processor : tracker_.core.processors) close(processor, now);
    matrix_cycles = tracker_.core.coprocessor.matrix_cycles;
    vector_cycles = tracker_.core.coprocessor.vector_cycles;
}

void Sampler::close(Processor& processor, Cycle now) {
    Track& track = tracks_[processor.role];
    if (!track.state) return;
    auto [place, awaited] = *track.state;
    const auto polled = [&](u32 address) { return std::ranges::find(track.loop, address, &Polled::address); };
    if (track.ended_by && polled(awaited) != track.loop.end()) {  // of all that a loop polls, what ended it
        awaited = *track.ended_by;
        place.pc = polled(awaited)->pc;
    }
    const auto [reason, supplier] = reason_for(processor, awaited);
    track.history.add(track.since, now, {place, reason, supplier});
}

std::pair<Reason, const Processor*> Sampler::reason_for(const Processor& processor, u32 awaited) {
    if (awaited == kBusy) return {};
    if (awaited >= Core::kTensixSemaphores)
        awaited = processor.role == kMath ? Coprocessor::kUnpackThread : Coprocessor::kMathThread;
    if (awaited < kThreads)
        return {{Reason::kThread, awaited}, &processor.core.processors[kUnpack + awaited]};
    if (const auto which = counter_at(processor.core, awaited)) {
        const Actor* const supplier = tracker_.supplier(*which, processor);
        return {{which->counter == kPushed ? Reason::kData : Reason::kRoom, which->index},
                supplier != nullptr && supplier->processor != &processor ? supplier->processor : nullptr};
    }
    if (awaited < Core::kInterfaces || awaited >= Core::kStreams) {
        const Actor* const signal = tracker_.signaller(awaited);
        return {{Reason::kWord, awaited}, signal != nullptr ? signal->processor : nullptr};
    }
    const u32 offset = awaited % processor.core.registers.buffer_bytes,
              counter = (offset - Interface::kCounters) / 4;
    const bool is_by_id = counter - Interface::kOutstanding < 16;
    if (offset == processor.core.registers.command) return {{Reason::kCommand}, nullptr};
    if (counter == Interface::kReadsAnswered ||
        (is_by_id && tracks_[processor.role].last_kind == Request::kRead)) {
        return {{Reason::kReads}, nullptr};
    }
    return {{counter == Interface::kAtomicsAnswered ? Reason::kAtomics : Reason::kWrites}, nullptr};
}

i64 Sampler::in_flight(Role role, Place place) const {
    const auto found = tracks_[role].in_flight.find(place);
    return found != tracks_[role].in_flight.end() ? found->second : 0;
}

Text Sampler::describe(Reason reason) const {
    switch (reason.kind) {
        case Reason::kNothing: return {};
        case Reason::kThread: return join(std::array{"the unpacker", "math", "the packer"}[reason.which]);
        case Reason::kData: return join("data in buffer ", reason.which);
        case Reason::kRoom: return join("room in buffer ", reason.which);
        case Reason::kWord: return tracker_.word_name(reason.which);
        case Reason::kCommand: return join("the NoC to take a command");
        case Reason::kReads: return join("NoC reads");
        case Reason::kWrites: return join("NoC writes");
        default: return join("NoC atomics");
    }
}

}  // namespace sim

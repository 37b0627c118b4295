#include "observe/profile.hpp"

#include <algorithm>
#include <tuple>

#include "observe/sampler.hpp"

namespace sim {
namespace {

using Span = History::Span;
using Trackers = std::span<const std::unique_ptr<Tracker>>;

constexpr i64 kMostTimelineWords = 12'000'000;

const Sampler& sampler_of(const Processor& processor) { return *tracker_of(processor.core)->sampler; }
const History& history_of(const Processor& processor) {
    return sampler_of(processor).history(processor.role);
}
const Step& step_of(const Processor& processor, const Span& span) {
    return history_of(processor).steps()[span.step];
}

class Profile {
public:
    explicit Profile(Extent kernels) : kernels_(kernels) {}

    void add(const Processor& processor);
    void follow_critical_path();
    void write_core(Json& json, Core& core, Cycle cut, std::vector<i32>& timeline);
    void write_places(Json& json) const;

private:
    // All cores share these.
    struct Known {
        Role role;
        Site site;
        Text waiting;
        i64 in_flight = 0, most_waits = 0;
    };
    // Of one processor's step.
    struct Total {
        u32 place;
        i64 cycles = 0, critical = 0;
    };
    struct Totals {
        std::vector<Total> steps;
        Cycle end = 0;
    };

    Extent clipped(const Span& span) const {
        return {std::max(span.start, kernels_.start), std::min(span.end, kernels_.end)};
    }
    u32 number_of(const Processor& processor, const Step& step);
    std::optional<Span> before(const Processor& processor, Cycle cycle) const;
    std::optional<Span> last_work(const Processor& processor, Cycle cycle, Cycle since) const;
    void write_processor(Json& json, const Processor& processor, Cycle cut, std::vector<i32>& timeline);

    Extent kernels_;
    std::vector<Known> places_;
    std::map<std::tuple<Role, Reason, Site>, u32> numbers_;
    std::map<const Processor*, Totals> totals_;
    std::pair<Cycle, const Processor*> last_{0, nullptr};
};

u32 Profile::number_of(const Processor& processor, const Step& step) {
    const Site site({&processor.core.processors[processor.role], step.place});
    const auto [entry, is_new] = numbers_.try_emplace({processor.role, step.reason, site}, places_.size());
    if (is_new) places_.push_back({processor.role, site, sampler_of(processor).describe(step.reason)});
    i64& in_flight = places_[entry->second].in_flight;
    in_flight = std::max(in_flight, sampler_of(processor).in_flight(processor.role, step.place));
    return entry->second;
}

void Profile::add(const Processor& processor) {
    Totals& totals = totals_[&processor];
    for (const Step& step : history_of(processor).steps())
        totals.steps.push_back({number_of(processor, step)});
    std::map<Reason, i64> waits;
    history_of(processor).each([&](const Span& span) {
        const Extent cycles = clipped(span);
        if (cycles.size() <= 0) return;
        Total& total = totals.steps[span.step];
        total.cycles += cycles.size();
        if (const Reason reason = step_of(processor, span).reason; reason.kind != Reason::kNothing) {
            i64& most = places_[total.place].most_waits;
            most = std::max(most, ++waits[reason]);
        }
        totals.end = cycles.end - kernels_.start;
        if (cycles.end > last_.first) last_ = {cycles.end, &processor};
    });
}

std::optional<Span> Profile::before(const Processor& processor, Cycle cycle) const {
    if (tracker_of(processor.core) == nullptr) return std::nullopt;
    const std::optional<Span> span = history_of(processor).before(cycle);
    return span && span->end > kernels_.start ? span : std::nullopt;
}

// Its latest span, within the other's wait, in which it did not itself wait for another.
std::optional<Span> Profile::last_work(const Processor& processor, Cycle cycle, Cycle since) const {
    std::optional<Span> span = before(processor, cycle);
    while (span && step_of(processor, *span).supplier != nullptr && span->end > since)
        span = before(processor, span->start);
    return span && span->end > since ? span : std::nullopt;
}

// Backwards from the last processor to end. At the end of a wait it goes over to who ended that wait.
void Profile::follow_critical_path() {
    auto [cycle, processor] = last_;
    while (processor != nullptr && cycle > kernels_.start) {
        std::optional<Span> span = before(*processor, cycle);
        if (!span) return;
        cycle = std::min(cycle, span->end);
        const Processor* const supplier = step_of(*processor, *span).supplier;
        if (const std::optional<Span> theirs =
                supplier != nullptr ? last_work(*supplier, cycle, clipped(*span).start) : std::nullopt) {
            // From their last work to the end of the wait, the news was on its way.
            totals_[processor].steps[span->step].critical += cycle - std::min(theirs->end, cycle);
            processor = supplier;
            cycle = std::min(theirs->end, cycle);
            span = theirs;
        }
        totals_[processor].steps[span->step].critical += cycle - clipped(*span).start;
        cycle = clipped(*span).start;
    }
}

void Profile::write_processor(Json& json, const Processor& processor, Cycle cut, std::vector<i32>& timeline) {
    const Totals& totals = totals_[&processor];
    const size_t first = timeline.size();
    for (const Total& total : totals.steps) {
        if (total.cycles != 0)
            timeline.insert(timeline.end(), {i32(total.place), i32(total.cycles), i32(total.critical)});
    }
    const size_t middle = timeline.size();
    history_of(processor).each([&](const Span& span) {
        const Extent cycles = clipped(span);
        if (cycles.size() <= 0 || cycles.start >= cut) return;
        timeline.insert(timeline.end(), {i32(cycles.start - kernels_.start), i32(cycles.end - kernels_.start),
                                         i32(totals.steps[span.step].place)});
    });
    json.key("totals").list(first, middle).key("spans").list(middle, timeline.size());
    json.key("end").value(totals.end).key("traffic").array([&] {
        constexpr std::array kNames{"reads", "writes", "signals", "multicasts"};
        for (size_t traffic = 0; traffic < kNames.size(); ++traffic) {
            if (sampler_of(processor).has(processor.role, Sampler::Traffic(traffic)))
                json.value(kNames[traffic]);
        }
    });
}

void Profile::write_core(Json& json, Core& core, Cycle cut, std::vector<i32>& timeline) {
    const Sampler& sampler = *tracker_of(core)->sampler;
    json.key("name").value(core.name).key("engines").object(
        [&] { json.key("matrix").value(sampler.matrix_cycles).key("vector").value(sampler.vector_cycles); });
    json.key("processors").object([&] {
        for (const Processor& processor : core.processors) {
            if (totals_[&processor].end == 0) continue;
            json.key(role_name(processor.role)).object([&] {
                write_processor(json, processor, cut, timeline);
            });
        }
    });
}

void Profile::write_places(Json& json) const {
    for (const Known& place : places_) {
        json.object([&] {
            place.site.write(json.key("site"));
            json.key("processor").value(role_name(place.role)).key("waiting").value(place.waiting);
            json.key("in_flight").value(place.in_flight).key("most_waits").value(place.most_waits);
        });
    }
}

// The latest cycle before which no more than that many spans start.
Cycle cut_for(Trackers trackers, Extent kernels, i64 room) {
    while (kernels.size() > 0) {
        const Cycle middle = kernels.end - kernels.size() / 2;
        i64 count = 0;
        for (const auto& tracker : trackers) {
            for (const Processor& processor : tracker->core.processors)
                count += i64(history_of(processor).count_before(middle));
        }
        kernels = count <= room ? Extent{middle, kernels.end} : Extent{kernels.start, middle - 1};
    }
    return kernels.start;
}

}  // namespace

void write_profile(Json& json, Trackers trackers, Extent kernels, std::vector<i32>& timeline) {
    Profile profile(kernels);
    const auto sum = [&](u64 Sampler::* figure) {
        u64 total = 0;
        for (const auto& tracker : trackers) total += *tracker->sampler.*figure;
        return total;
    };
    for (const auto& tracker : trackers) {
        for (const Processor& processor : tracker->core.processors) profile.add(processor);
    }
    profile.follow_critical_path();
    const Cycle cut = cut_for(trackers, kernels, (kMostTimelineWords - i64(timeline.size())) / 3);
    json.key("spans_until").value(cut - kernels.start).key("cores").array([&] {
        for (const auto& tracker : trackers)
            json.object([&] { profile.write_core(json, tracker->core, cut, timeline); });
    });
    json.key("places").array([&] { profile.write_places(json); });
    json.key("bytes").object([&] {
        json.key("noc").value(sum(&Sampler::noc_bytes)).key("dram").value(sum(&Sampler::dram_bytes));
    });
}

}  // namespace sim

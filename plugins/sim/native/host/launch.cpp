#include "host/launch.hpp"

#include <algorithm>

#include "observe/deadlock.hpp"
#include "observe/profile.hpp"
#include "observe/sampler.hpp"
#include "observe/sanitizer/sanitizer.hpp"

namespace sim {
namespace {

constexpr u8 kDone = 0;
constexpr u32 kMailboxesEnd = 0x3500;
constexpr u32 kMostPauses = 64;

}  // namespace

Launch::Launch(Chip& chip, Kernels& kernels, const Orders& orders, Request& go)
    : chip_(chip),
      kernels_(kernels),
      go_(go),
      l1_base_(orders.l1_base),
      profiles_(orders.profiles && !orders.back_to_back),
      tracks_late_(orders.back_to_back),
      began_(chip.now()) {
    kernels_.catch_up();
    if (orders.back_to_back) return;
    if (orders.check) {
        findings = std::make_unique<Findings>();
        findings->order = *orders.check;
        findings->arguments = orders.arguments;
    }
    // On a quiet chip the firmware has called every kernel, and they wait for the signal.
    for (const Request::Delivery& delivery : go.deliveries) {
        Core& core = *delivery.peer->as_core();
        if (core.has_kernel()) observe(core, orders);
    }
    for (const auto& tracker : trackers_) {
        tracker->start(kernels_);
        if (profiles_) tracker->sampler = std::make_unique<Sampler>(*tracker);
    }
}

void Launch::add(Core& core) {
    members_.push_back(&core);
    core.coprocessor.restart();
    for (Processor& processor : core.processors) {
        processor.done_signal = Processor::kNoSignal;
        processor.last_signal = began_;
        processor.kernel_start = processor.kernel_end = kNever;
        processor.slow_pc = Processor::kNoSignal;
    }
}

void Launch::observe(Core& core, const Orders& orders) {
    add(core);
    trackers_.emplace_back(findings ? new Sanitizer(core, l1_base_, *findings) : new Tracker(core, l1_base_));
    const CheckOrder order = orders.check.value_or(CheckOrder{});
    if (order.slow_offset != 0 && order.slow_core == core.number && order.slow_role < kProcessors) {
        Processor& slow = core.processors[order.slow_role];
        slow.slow_pc = slow.entry + order.slow_offset;
        slow.pauses_left = 2 * kMostPauses;
    }
}

void Launch::starts(Processor& processor) {
    Core& core = processor.core;
    if (core.observer == nullptr && std::ranges::find(members_, &core) == members_.end()) {
        tracks_late_ ? observe(core, {}) : add(core);
        is_partly_seen_ |= !tracks_late_;
    }
    if (tracks_late_) tracker_of(core)->start(kernels_);
}

void Launch::lose_track() {
    trackers_.clear();
    profiles_ = tracks_late_ = false;
    is_partly_seen_ = true;
    if (findings) findings = std::make_unique<Findings>();
}

bool Launch::is_done() const {
    const auto is_idle = [](const Core* core) {
        const u32 signal = core->processors[kWriter].done_signal;
        return signal == Processor::kNoSignal || core->l1.bytes()[signal] == kDone;
    };
    return go_->unserved == 0 && std::ranges::all_of(members_, is_idle);
}

bool Launch::waits_for_host(bool has_watcher) const {
    for (Core* core : members_) {
        for (const Processor& processor : core->processors) {
            const bool is_parked = processor.state == Processor::State::kParked;
            const std::optional<Loop> loop = is_parked ? loop_of(processor) : std::nullopt;
            if (!loop) continue;
            const auto is_mailbox = [](const Loop::Poll& poll) { return poll.address < kMailboxesEnd; };
            if (has_watcher && loop->polls.empty()) return true;
            if (processor.in_kernel() && std::ranges::any_of(loop->polls, is_mailbox)) return true;
        }
    }
    return false;
}

u64 Launch::work() const {
    u64 work = chip_.network.packets_sent;
    for (const auto& tracker : trackers_) {
        work += tracker->pages_moved;
        for (const Coprocessor::Thread& thread : tracker->core.coprocessor.threads) work += thread.issued;
    }
    return work;
}

Processor* Launch::busy_processor() const {
    for (Core* core : members_) {
        for (Processor& processor : core->processors) {
            if (processor.in_kernel() && processor.due != kNever && !loop_of(processor)) return &processor;
        }
    }
    return nullptr;
}

Extent Launch::kernel_cycles() const {
    Extent all{kNever, 0};
    for (Core* core : members_) {
        for (const Processor& processor : core->processors) {
            if (processor.kernel_end == kNever) continue;
            all = {std::min(all.start, processor.kernel_start), std::max(all.end, processor.kernel_end)};
        }
    }
    return all.start == kNever ? Extent{began_, began_} : all;
}

void Launch::write(Json& json, std::vector<i32>& timeline) {
    const Extent kernels = kernel_cycles();
    Cycle core_cycles = 0, ended = kernels.end;
    for (const Core* core : members_) {
        core_cycles += core->processors[kWriter].last_signal - began_;
        ended = std::max(ended, core->processors[kWriter].last_signal);
    }
    json.key("phases").list(kernels.start - began_, kernels.size(), ended - kernels.end);
    json.key("core_cycles").value(core_cycles).key("end").value(ended);
    if (findings) {
        for (const auto& tracker : trackers_) tracker->concludes(true);
        findings->accesses.close();
        json.key("checked").object([&] {
            findings->write(json, true);
            json.key("accesses").array([&] { findings->accesses.write(json); });
            json.key("unknown_kernels")
                .value(is_partly_seen_ || std::ranges::any_of(trackers_, &Tracker::has_unknown_kernel));
        });
    }
    if (profiles_) {
        for (const auto& tracker : trackers_) tracker->sampler->finish(ended);
        json.key("sampled").object([&] { write_profile(json, trackers_, kernels, timeline); });
    }
}

void Launch::write_stop(Json& json, bool is_deadlock) const {
    if (findings) {
        for (const auto& tracker : trackers_) tracker->concludes(false);
        json.key("floor").value(findings->order.floor).key("checked").object([&] {
            findings->write(json, false);
        });
    }
    json.key("waits").array([&] {
        if (!is_deadlock) return;
        for (const Fault& fault : explain_deadlock(trackers_)) fault.write(json);
    });
}

}  // namespace sim

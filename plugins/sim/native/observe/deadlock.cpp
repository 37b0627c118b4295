#include "observe/deadlock.hpp"

#include <algorithm>
#include <tuple>

#include "observe/lookahead.hpp"

namespace sim {
namespace {

using Trackers = std::span<const std::unique_ptr<Tracker>>;

enum Need : u8 { kLoop, kData, kRoom, kCount, kSemaphore, kNoc, kTensix };
constexpr std::array kInOrder{kReader, kWriter, kUnpack, kMath, kPack};
constexpr u32 kMostPages = 4096;

struct Wait {
    Actor actor;
    Need need;
    Text text;
    bool has_moved = false;
    Actor mentioned{};                    // at `{1}`
    const Processor* supplier = nullptr;  // who is to end it
};

const Processor* leader(const Processor* processor) {
    return &processor->core.processors[kernel_role(*processor)];
}

Text name(const Processor& processor, const char* article = "the ") {
    return join(article, processor.is_compute() ? "compute kernel" : role_name(processor.role));
}

const char* tensix_need(u32 thread, std::optional<u32> awaited) {
    using C = Coprocessor;
    if (thread == C::kUnpackThread && awaited == C::kMathThread)
        return "for math to free the source registers";
    if (thread == C::kPackThread && awaited == C::kMathThread)
        return "for math to commit the destination registers";
    if (thread != C::kMathThread || !awaited) return "for another compute processor";
    return awaited == C::kUnpackThread ? "for the unpacker's operands"
                                       : "for the packer to release the destination registers";
}

Text state_of(Processor& processor) {
    Core& core = processor.core;
    bool has_run = false, is_stuck = false;
    for (const Processor& each : core.processors) {
        if (!is_same_kernel(each, processor)) continue;
        has_run |= each.in_kernel() || each.kernel_end != kNever;
        is_stuck |= each.in_kernel() ||
                    (each.is_compute() && !core.coprocessor.threads[each.role - kUnpack].frontend.empty());
        for (const Loop::Poll& poll :
             (each.in_kernel() ? loop_of(each) : std::nullopt).value_or(Loop{}).polls) {
            if (const auto which = counter_at(processor.core, poll.address)) {
                return join("itself waits for ", which->counter == kPushed ? "data" : "room", " in buffer ",
                            which->index);
            }
            if (poll.address < core.l1.size())
                return join("itself waits for ", tracker_of(core)->word_name(poll.address));
        }
    }
    return join(!has_run ? "is not in the program" : is_stuck ? "is stuck too" : "has ended");
}

// A compute processor counts its pushes and pops at once, and its unit makes them when it comes to them.
i64 queued_pages(Processor& processor, const Buffer& buffer, Counter counter) {
    const u32 offset = buffer.index * kEntryBytes + kOwnCounts;
    if (processor.role != (counter == kPopped ? kUnpack : kPack) || offset >= processor.table_bytes) return 0;
    const u32 own = own_words(processor, processor.table + offset, 4)[0] >> (counter == kPushed ? 16 : 0);
    const i64 ahead = (own - buffer.counts[counter]) & 0xFFFF;
    return ahead <= buffer.pages ? ahead : 0;
}

std::optional<Wait> for_a_buffer(const Actor& actor, u32 address, BufferCounter which, bool is_alone) {
    Processor& processor = *actor.processor;
    Tracker& tracker = *tracker_of(processor.core);
    const Buffer& buffer = tracker.buffers[which.index];
    const bool wants_data = which.counter == kPushed;
    const i64 pushed = buffer.counts[kPushed], popped = buffer.counts[kPopped],
              count = buffer.counts[which.counter];
    const i64 queued = queued_pages(processor, buffer, other(which.counter));
    i64 lacking = 1;
    while (lacking < kMostPages && would_wait(processor, address, (count + lacking) & 0xFFFF, true))
        ++lacking;
    lacking %= kMostPages;
    const i64 there = (wants_data ? pushed - popped : buffer.pages - pushed + popped) - queued;
    if (!is_alone && (lacking == 0 || there + lacking > buffer.pages)) return std::nullopt;

    Text said = join("waits at {0} for ", wants_data ? "" : "room for ");
    lacking != 0 && there >= 0 ? said << Counted{there + lacking, "page"} : said << "pages";
    said << " in buffer " << which.index;
    if (buffer.pages == 0)
        return Wait{actor, kLoop, said << ", which the program does not define on this core"};
    if (there + lacking > buffer.pages)
        return Wait{actor, kLoop, said << ", which holds only " << buffer.pages};
    if (pushed != 0) {
        said << ": of its " << buffer.pages << ", " << pushed << " were pushed in all and " << popped
             << " popped";
    } else {
        said << ", to which nothing was pushed";
    }
    if (queued != 0)
        said << ", and its own " << (wants_data ? "pop" : "push") << " of " << queued << " is still queued";
    const Need need = wants_data ? kData : kRoom;
    const char* const done = wants_data ? "reserved" : "waited for";
    const Actor* const supplier = tracker.supplier(which, processor);
    if (supplier == nullptr) {
        const char* before = " it: ";
        said << ". No kernel has " << done;
        for (const Role role : {kReader, kWriter, kUnpack}) {
            Processor& each = processor.core.processors[role];
            if (!is_same_kernel(each, processor))
                said << std::exchange(before, "; ") << name(each) << " " << state_of(each);
        }
        return Wait{actor, need, said, count != 0};
    }
    said << ". " << name(*supplier->processor, "The ") << " should " << (wants_data ? "push" : "pop")
         << ": it " << (buffer.movers[which.counter].all.empty() ? join(done, " it") : join("last did"))
         << " at {1}, and " << state_of(*supplier->processor);
    return Wait{actor, need, said, count != 0, *supplier, supplier->processor};
}

std::optional<u32> awaited_value(const Processor& processor, u32 address, u32 value) {
    std::vector<u32> candidates;
    if (value < kMostPages) {
        for (u32 step = 1; step <= 256; ++step) candidates.push_back(value + step);
    }
    for (u32 less = 0; less < (value < kMostPages ? value : 2); ++less) candidates.push_back(less);
    candidates.insert(candidates.end(), processor.x.begin(), processor.x.end() - 1);
    for (const u32 each : candidates) {
        if (!would_wait(processor, address, each, true)) return each;
    }
    return std::nullopt;
}

std::optional<Wait> for_a_word(const Actor& actor, u32 address, Trackers everyone, bool is_alone) {
    Processor& processor = *actor.processor;
    const Tracker& tracker = *tracker_of(processor.core);
    const u32 value = *shared_word(processor.core, address) >> 8 * (address % 4);
    const std::optional<u32> wanted = awaited_value(processor, address, value);
    if (!wanted && !is_alone) return std::nullopt;
    Text said = join("waits at {0} for ", tracker.word_name(address));
    if (wanted) said << " to be " << *wanted;
    said << ", and it is " << value;
    const Actor* const signal = tracker.signaller(address);
    if (signal != nullptr && signal->processor != &processor) {
        Processor& supplier = *signal->processor;
        said << ". " << name(supplier, "The ") << " of "
             << (&supplier.core == &processor.core ? "its own core" : supplier.core.name.c_str())
             << " signalled it last, at {1}, and " << state_of(supplier);
        // A count that stopped short tells more than the signals which then never came.
        const bool is_count = tracker.counted.contains(address);
        return Wait{actor, is_count ? kCount : kSemaphore, said, !is_count, *signal, &supplier};
    }
    said << ". Nothing has signalled it";
    if (signal != nullptr) return Wait{actor, kSemaphore, said << " since it set it at {1}", true, *signal};
    for (const auto& another : everyone) {
        const Actor* const theirs = another->signaller(address);
        if (theirs != nullptr && &theirs->processor->core != &another->core) {
            said << ", though " << name(*theirs->processor) << " did so for other cores at {1}";
            return Wait{actor, kSemaphore, said, false, *theirs};
        }
    }
    return Wait{actor, kSemaphore, said};
}

// It polls nothing that one change would end.
Wait for_nothing(Processor& processor, const Loop& loop) {
    Tracker& tracker = *tracker_of(processor.core);
    Wait wait{{&processor, {loop.polls.empty() ? loop.start : ~0U, processor.calls}},
              kLoop,
              {},
              !loop.polls.empty() && processor.role != kMath};
    Text words;
    bool only_noc = !loop.polls.empty(), has_tensix = false;
    for (const Loop::Poll& poll : loop.polls) {
        wait.actor.place.pc = std::min(wait.actor.place.pc, poll.pc);
        if (poll.address < processor.core.l1.size())
            words << (words.size() != 0 ? " and " : "") << tracker.word_name(poll.address);
        only_noc &= poll.address >= Core::kInterfaces && poll.address < Core::kStreams;
        has_tensix |= poll.address >= Core::kTensixSemaphores;
    }
    if (words.size() != 0) {
        wait.need = kSemaphore;
        wait.text << "polls " << words << " at {0}, and no one change would end its wait";
    } else if (only_noc) {
        wait.need = kNoc;
        wait.text << "waits at {0} for the NoC to count other transfers than were made; none is in flight";
        if (const std::optional<Held>& multicast = tracker.last_multicasts[processor.role]) {
            wait.mentioned = (*multicast)->actor;
            wait.text << ". Its last multicast, at {1}, reached "
                      << Counted{i64((*multicast)->deliveries.size()), "core"}
                      << ((*multicast)->wraps
                              ? ", since the order of its corners takes it round the chip's edge"
                              : "");
        }
    } else if (has_tensix) {
        const bool is_dst = processor.role == kMath &&
                            loop.find(Core::kTensixSemaphores + 4 * Coprocessor::kDstSemaphore) != nullptr;
        wait.need = kTensix;
        wait.text << "waits at {0} "
                  << tensix_need(Coprocessor::kMathThread,
                                 is_dst ? std::optional<u32>(Coprocessor::kPackThread) : std::nullopt);
    } else {
        wait.text << "goes round a loop at {0} that nothing ends";
    }
    return wait;
}

// A loop may poll several things. It waits for each one that could come, and would end it.
void add_waits(Processor& processor, Trackers everyone, std::vector<Wait>& waits) {
    if (const std::optional<Loop> loop = processor.in_kernel() ? loop_of(processor) : std::nullopt) {
        const size_t before = waits.size();
        for (const Loop::Poll& poll : loop->polls) {
            const Actor actor{&processor, {poll.pc, processor.calls}};
            const bool is_alone = loop->polls.size() == 1;
            std::optional<Wait> wait;
            if (const auto which = counter_at(processor.core, poll.address))
                wait = for_a_buffer(actor, poll.address, *which, is_alone);
            if (poll.address < processor.core.l1.size())
                wait = for_a_word(actor, poll.address, everyone, is_alone);
            if (wait) waits.push_back(*wait);
        }
        if (waits.size() == before) waits.push_back(for_nothing(processor, *loop));
    } else if (processor.is_compute()) {
        const u32 number = processor.role - kUnpack;
        const Coprocessor& coprocessor = processor.core.coprocessor;
        const Frontend& frontend = coprocessor.threads[number].frontend;
        if (frontend.empty() && !processor.in_kernel() && processor.state != Processor::State::kBlocked)
            return;
        const Place place = !frontend.empty()       ? frontend.next().place
                            : processor.in_kernel() ? processor.place()
                                                    : coprocessor.threads[number].last.place;
        // Math stands between the other two, so it shows which of them has stopped.
        waits.push_back({{&processor, place},
                         kTensix,
                         join("waits at {0} ", tensix_need(number, coprocessor.awaited(number))),
                         processor.role != kMath});
    } else if (processor.in_kernel()) {
        waits.push_back({processor.actor(), kTensix, join("waits at {0} for a compute processor")});
    }
}

// Which kernels wait for which.
class Dependencies {
public:
    explicit Dependencies(const std::vector<Wait>& waits) {
        for (const Wait& wait : waits) {
            Node& node = nodes_[leader(wait.actor.processor)];
            if (wait.supplier != nullptr) node.awaited.push_back(leader(wait.supplier));
            node.is_held_from_outside |= wait.need != kTensix;
            node.is_unsignalled |= wait.need == kSemaphore && wait.supplier == nullptr;
        }
    }

    // How far a wait is from being the cause.
    int depth(const Wait& wait) const {
        const Processor* const own = leader(wait.actor.processor);
        if (wait.need == kTensix) return nodes_.find(own)->second.is_held_from_outside ? 3 : 0;
        if (wait.need == kSemaphore && wait.supplier == nullptr)
            return 1;  // who should signal may itself wait
        if (const auto node = wait.supplier != nullptr ? nodes_.find(leader(wait.supplier)) : nodes_.end();
            node != nodes_.end()) {
            return (wait.need == kCount && node->second.is_unsignalled) || leads_to(node->first, own) ? 1 : 2;
        }
        // A buffer that no kernel has touched may be one that the compute kernel has not got to.
        const Processor* const compute = &own->core.processors[kUnpack];
        const bool is_untouched = wait.supplier == nullptr && (wait.need == kData || wait.need == kRoom);
        return is_untouched && own != compute && nodes_.contains(compute) ? 2 : 0;
    }

private:
    struct Node {
        std::vector<const Processor*> awaited;
        bool is_held_from_outside = false, is_unsignalled = false;
    };

    bool leads_to(const Processor* start, const Processor* end) const {
        std::set<const Processor*> reached{start};
        for (std::vector<const Processor*> edge{start}; !edge.empty();) {
            const auto node = nodes_.find(edge.back());
            edge.pop_back();
            if (node == nodes_.end()) continue;
            for (const Processor* next : node->second.awaited) {
                if (reached.insert(next).second) edge.push_back(next);
            }
        }
        return reached.contains(end);
    }

    std::map<const Processor*, Node> nodes_;
};

}  // namespace

std::vector<Fault> explain_deadlock(Trackers trackers) {
    std::vector<Wait> waits;
    for (const auto& tracker : trackers) {
        for (const Role role : kInOrder) add_waits(tracker->core.processors[role], trackers, waits);
    }
    const Dependencies dependencies(waits);
    std::multimap<std::tuple<int, bool, Need>, const Wait*> ranked;
    for (const Wait& wait : waits)
        ranked.emplace(std::tuple{dependencies.depth(wait), wait.has_moved, wait.need}, &wait);
    std::vector<Fault> faults;
    for (const auto& [rank, wait] : ranked)
        faults.push_back({"deadlock", wait->text, {wait->actor, wait->mentioned}});
    return faults;
}

}  // namespace sim

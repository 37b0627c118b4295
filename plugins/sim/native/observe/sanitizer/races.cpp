#include "observe/sanitizer/races.hpp"

#include <algorithm>

#include "chip/chip.hpp"
#include "observe/sanitizer/flights.hpp"

namespace sim {
namespace {

constexpr u32 kChannels = 8;

u32 channel_of(const Request& request) { return request.noc * kChannels + request.channel(); }

void merge(std::vector<i32>& into, const std::vector<i32>& from) {
    into.resize(from.size());
    for (size_t index = 0; index < from.size(); ++index) into[index] = std::max(into[index], from[index]);
}

}  // namespace

void Races::add(const Core& core) {
    members_.resize(core.chip.cores.size());
    member(core).clock.resize(members_.size());
    member(core).clock[core.number] = 1;
    ++cores_;
}

// Accesses by one instruction in one epoch, under one transaction id, are one until any is acknowledged.
u32 Races::access(const Actor& actor, const Deed& deed, u32 channel, u32 transaction) {
    const Core& core = actor.processor->core;
    Member& own = member(core);
    const auto [latest, is_first] = own.latest.try_emplace({actor, &deed, channel, transaction});
    if (is_first || accesses_[latest->second].epoch != own.clock[core.number] ||
        accesses_[latest->second].acknowledged != 0) {
        latest->second = accesses_.size();
        accesses_.push_back({actor, &deed, own.clock[core.number], channel});
    }
    return latest->second;
}

void Races::touches(const Actor& actor, const Deed& deed, Extent bytes) {
    if (cores_ > 1) check(access(actor, deed, kLocal), actor.processor->core, bytes);
}

void Races::check(u32 number, Tile& tile, Extent bytes) {
    const Access& now = accesses_[number];
    Memory& memory = memories_[tile.memory()];
    const auto compare = [&](u32 earlier) {
        if (!is_known(accesses_[earlier], now.actor.processor->core, tile))
            report(accesses_[earlier], now, tile, bytes);
    };
    if (now.deed->writes) memory.reads.visit(bytes, compare);
    memory.writes.visit(bytes, compare);
    (now.deed->writes ? memory.writes : memory.reads).set(bytes, number);
}

bool Races::is_known(const Access& earlier, const Core& by, const Tile& where) {
    const Core& theirs = earlier.actor.processor->core;
    if (&theirs == &by) return true;
    const Clock& clock = member(by).clock;
    if (earlier.deed != &kWrites) return clock[theirs.number] >= earlier.epoch;
    if (earlier.acknowledged != 0 && clock[theirs.number] >= earlier.acknowledged) return true;
    if (where.kind != Tile::Kind::kTensix) return false;
    const auto& receiver = static_cast<const Core&>(where);
    const auto& landed = member(receiver).landed[{theirs.number, earlier.channel}];
    const auto first = std::ranges::lower_bound(landed, earlier.epoch, {}, &std::pair<i32, i32>::first);
    return first != landed.end() && clock[receiver.number] >= first->second;
}

void Races::report(const Access& earlier, const Access& later, Tile& tile, Extent bytes) {
    const Tracker* const tracker = tracker_of(tile);
    const Buffer* const buffer = tracker != nullptr ? tracker->buffers.at(bytes.start) : nullptr;
    const Core &own = later.actor.processor->core, &theirs = earlier.actor.processor->core;
    const auto place = [&](const Core& from) {
        return join(buffer != nullptr ? join("buffer ", buffer->index) : join(Hex{u64(bytes.start)}),
                    &tile != &from ? join(" of ", tile.name) : Text());
    };
    // Two writes may bring the same bytes, a load may poll, and a read of a tensor may take more than it
    // needs.
    const bool is_sure = buffer != nullptr && earlier.deed->writes != later.deed->writes &&
                         earlier.deed != &kLoads && later.deed != &kLoads;
    Ledger& ledger = is_sure ? sure_ : undecided_;
    bool was_written = false;
    memories_[tile.memory()].writes.visit(bytes, [&](u32) { was_written = true; });
    if (!later.deed->writes || (!earlier.deed->writes && !was_written && buffer != nullptr)) {
        const Access &reading = later.deed->writes ? earlier : later,
                     &writing = later.deed->writes ? later : earlier;
        const Core &reader = reading.actor.processor->core, &writer = writing.actor.processor->core;
        ledger.add({"not_landed", reading.actor, writing.actor}, [&] {
            Text said = join(reading.deed->words, " ", place(reader), " at {0} without knowing that ");
            if (writing.deed != &kWrites)
                return said << writer.name << " has written it, at {1}. Wait for a signal from there";
            said << "the data which " << writer.name << " sends from {1} has landed. ";
            if (member(reader).clock[writer.number] < writing.epoch)
                return said << "Wait for a signal that follows it";
            return said
                   << "The signal after it takes another virtual channel or route, and can overtake it. Put "
                      "noc_async_write_barrier() before the signal";
        });
        return;
    }
    ledger.add({"race", later.actor, earlier.actor}, [&] {
        return join(later.deed->words, " ", place(own), " at {0} without knowing that ",
                    title(*earlier.actor.processor), " of ", theirs.name, " has finished ",
                    earlier.deed->writes ? "writing" : "reading",
                    " it, at {1}. Wait for a signal from there first");
    });
}

void Races::issues(Request& request) {
    if (cores_ < 2 || request.size == 0) return;
    if (request.is_signal()) return signals(request);
    const bool writes = request.kind == Request::kWrite;
    request.tag = access(request.actor, writes ? kWrites : kReads, channel_of(request), request.transaction);
    if (writes && request.unanswered != 0) {
        std::vector<u32>& waiting = member(*request.sender).unacknowledged;
        if (std::ranges::find(waiting, request.tag) == waiting.end()) waiting.push_back(request.tag);
        accesses_[request.tag].unanswered += request.unanswered;
    }
    for (const Request::Delivery& delivery : request.deliveries) {
        Core* const other = delivery.peer->as_core();
        if (!writes && request.size <= 16 && other != nullptr &&
            other->observer != nullptr) {  // it may poll a flag
            merge(member(*request.sender).clock, member(*other).clock);
            ++member(*other).clock[other->number];
        } else if (delivery.peer->kind != Tile::Kind::kPcie) {
            check(request.tag, *delivery.peer, far_end(request));
        }
    }
}

void Races::is_answered(const Request& request) {
    if (cores_ > 1 && request.kind == Request::kWrite && !request.is_signal())
        --accesses_[request.tag].unanswered;
}

void Races::sees_acknowledgements(const Core& core, u32 noc) {
    Member& own = member(core);
    std::erase_if(own.unacknowledged, [&](u32 number) {
        Access& write = accesses_[number];
        if (write.unanswered == 0 && write.channel / kChannels == noc)
            write.acknowledged = own.clock[core.number];
        return write.acknowledged != 0;
    });
}

void Races::signals(Request& request) {
    Core& sender = *request.sender;
    Member& own = member(sender);
    request.clock = own.clock;
    Word::Setting signal{request.actor, own.clock[sender.number]++};
    own.last_signal = request.actor;
    if (request.is_inline()) signal.value = request.operand;
    if (request.kind == Request::kWrite && !request.is_inline() && sender.l1.holds(request.local, 4)) {
        signal.value = load<u32>(sender.l1.bytes() + request.local);
    }
    for (const Request::Delivery& delivery : request.deliveries) {
        Core* const other = delivery.peer->as_core();
        if (other == nullptr || other == &sender || other->observer == nullptr) continue;
        Word& word = member(*other).words[request.remote];
        word.signal = signal;
        if (word.store.epoch > own.clock[other->number]) {
            report(word.store, signal, *other, request.remote,
                   word.store.epoch == own.clock[other->number] + 1);
        }
    }
}

void Races::stores_word(const Actor& actor, u32 address, u32 value) {
    if (cores_ < 2) return;
    Core& core = actor.processor->core;
    Member& own = member(core);
    Word& word = own.words[address];
    word.store = {actor, own.clock[core.number], value, own.last_signal};
    word.exact_wait = {};
    const Processor* const sender = word.signal.actor.processor;
    if (sender != nullptr && word.signal.epoch > own.clock[sender->core.number]) {
        report(word.store, word.signal, core, address,
               member(sender->core).clock[core.number] == word.store.epoch - 1);
    }
}

// `is_late` if the sender has heard of all that the other core did before the signal which its store follows.
void Races::report(const Word::Setting& store, const Word::Setting& signal, Core& core, u32 address,
                   bool is_late) {
    if (signal.value == store.value) return;
    const Text word = tracker_of(core)->word_name(address);
    if (is_late && store.follows.processor != nullptr) {
        sure_.add({"late_reset", store.actor, signal.actor}, [&] {
            return join("sets ", word, " at {0} after it has signalled, so it can wipe the answer which ",
                        signal.actor.processor->core.name, " sends from {1}. Set it before the signal");
        });
        return;
    }
    sure_.add({"race", signal.actor, store.actor}, [&] {
        return join("signals ", word, " of ", core.name,
                    " at {0} without knowing that it has been set there, at {1}, "
                    "which can wipe the signal. Wait for a signal from there first");
    });
}

void Races::awaits_exactly(const Actor& actor, u32 address, u32 value) {
    if (cores_ < 2) return;
    const Core& core = actor.processor->core;
    member(core).words[address].exact_wait = {actor, member(core).clock[core.number], value};
}

// A signal that does not know of the wait's end could have come before it, and the value would be gone.
void Races::check_exact_wait(const Request& request, Core& core, Word& word) {
    if (request.sender == &core) word.exact_wait = {};
    const Word::Setting& wait = word.exact_wait;
    if (request.clock[core.number] >= wait.epoch || word.signal.value == wait.value) return;
    sure_.add({"missed_value", wait.actor, request.actor}, [&] {
        return join("waits at {0} for ", tracker_of(core)->word_name(request.remote), " to be exactly ",
                    wait.value.value_or(0), ", but ", request.sender->name,
                    " can signal it again, at {1}, before the wait has seen that. If it counts up, use "
                    "noc_semaphore_wait_min()");
    });
}

void Races::receives(const Request& request, Core& core) {
    if (request.clock.empty()) return;
    Word& word = member(core).words[request.remote];
    check_exact_wait(request, core, word);
    merge(word.unread, request.clock);
    i32& carried = word.carried[{request.sender->number, channel_of(request)}];
    carried = std::max(carried, request.clock[request.sender->number]);
}

void Races::loads_word(const Processor& processor, u32 address) {
    const Core& core = processor.core;
    Member& own = member(core);
    for (auto word = own.words.lower_bound(address & ~15U); word != own.words.end() && word->first <= address;
         ++word) {
        if (word->second.unread.empty()) continue;
        merge(own.clock, std::exchange(word->second.unread, {}));
        for (const auto& [way, epoch] : std::exchange(word->second.carried, {})) {
            auto& landed = own.landed[way];
            if (landed.empty() || landed.back().first < epoch)
                landed.emplace_back(epoch, own.clock[core.number]);
        }
        own.last_signal = {};
    }
}

}  // namespace sim

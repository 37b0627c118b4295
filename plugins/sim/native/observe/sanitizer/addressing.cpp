#include "observe/sanitizer/addressing.hpp"

#include <cstdlib>

#include "chip/chip.hpp"
#include "observe/lookahead.hpp"

namespace sim {
namespace {

constexpr i64 kMostMiscounted = 2048;

bool is_in_launch(const Request::Delivery& delivery) { return tracker_of(*delivery.peer) != nullptr; }

bool is_a_core(const Board& board, Coord named, u32 noc) {
    const std::optional<Coord> at = board.translate(named, noc);
    return at && bit(board.tensix_columns, at->x) && bit(board.tensix_rows, at->y);
}

}  // namespace

bool Addressing::issues(const Request& request) {
    const Actor& actor = request.actor;
    Use& use = uses_[actor.processor->role][request.noc];
    if (!use.first) use.first = actor;
    use.last = actor;
    if (request.kind != Request::kRead && request.wants_answer()) {
        const bool writes = request.kind == Request::kWrite;
        const u32 counter = writes ? Interface::kWritesAcknowledged : Interface::kAtomicsAnswered;
        const u32 due = due_[request.noc][writes].value_or(
            *tracker_.core.interfaces[request.noc].word(Interface::kCounters + 4 * counter));
        if (request.has(Request::kMulticast) && use.multicasts[writes].size() < kMostMiscounted) {
            if (const auto before = drift(*actor.processor, request.noc, writes, due))
                use.multicasts[writes].push_back({actor, request.unanswered, *before});
        }
        due_[request.noc][writes] = due + request.unanswered;
    }
    if (request.has(Request::kMulticast)) return multicasts(request);
    const auto [x, y] = request.named;
    // ttnn names Blackhole's DRAM from beyond the grid, and gives a core outside the program no semaphore.
    Tile& peer = *request.deliveries[0].peer;
    const Board& board = tracker_.core.chip.board;
    const bool is_misnamed = peer.is_core() || (board.arch == Arch::kBlackhole && x < board.width);
    const bool is_a_semaphore = request.is_signal() && request.remote < tracker_.l1_base;
    if (peer.kind == Tile::Kind::kTensix ? tracker_of(peer) != nullptr || !is_a_semaphore : !is_misnamed)
        return true;
    ledger_.add({"wrong_core", actor}, [&, x = x, y = y] {
        return join("names (", x, ",", y, ") at {0}, which on the NoC is ", peer.name,
                    peer.kind == Tile::Kind::kTensix ? ", where the program has no kernel." : ".",
                    kMayBeLogical);
    });
    return false;
}

bool Addressing::multicasts(const Request& request) {
    // A rectangle may be drawn too wide on purpose, if it takes in the cores that it is meant for.
    const bool reaches_any = std::ranges::any_of(request.deliveries, is_in_launch);
    for (const Coord corner : {request.corner, request.named}) {
        if (is_a_core(tracker_.core.chip.board, corner, request.noc)) continue;
        ledger_.add({.kind = "wrong_core", .actor = request.actor, .only_if_stuck = reaches_any}, [&] {
            return join("multicasts at {0} to a rectangle with a corner at (", corner.x, ",", corner.y,
                        "), which on the NoC is no worker core.", kMayBeLogical);
        });
    }
    if (!request.wraps || std::ranges::all_of(request.deliveries, is_in_launch)) return true;
    ledger_.add({"multicast_corners", request.actor}, [&] {
        return join("multicasts at {0} to ", Counted{i64(request.deliveries.size()), "core"},
                    ", round the chip's edge, since its corners are in the wrong order. NoC ", request.noc,
                    " needs the ", request.noc == 0 ? "lower" : "higher",
                    " coordinates first in get_noc_multicast_addr()");
    });
    return false;
}

std::optional<i32> Addressing::drift(Processor& processor, u32 noc, bool of_writes, u32 due) const {
    const Kernel* const kernel = tracker_.kernels[processor.role];
    if (kernel == nullptr) return {};
    const std::span<u32> counted = own_words(processor, kernel->answers_due[of_writes] + 4 * noc, 4);
    return counted.empty() ? std::nullopt : std::optional(i32(counted[0] - due));
}

void Addressing::sees_idle_noc(Processor& processor, u32 address, u32 noc) {
    const Finding finding{.kind = "other_noc",
                          .actor = processor.actor(),
                          .mentioned = uses_[processor.role][1 - noc].last,
                          .only_if_stuck = true};
    const auto say = [&] {
        return join("waits at {0} on NoC ", noc, ", where it has sent nothing: its transfer at {1} took NoC ",
                    1 - noc, ". Give the barrier the same NoC");
    };
    lapses_.add({finding.kind, finding.actor, finding.mentioned}, say);
    const u32* const counter = shared_word(tracker_.core, address);
    if (counter != nullptr && would_wait(processor, address, *counter, false)) ledger_.add(finding, say);
}

void Addressing::sees_counter(Processor& processor, u32 address) {
    const u32 noc = field(address, 16, 1),
              counter = (address % Core::kInterfaceBytes - Interface::kCounters) / 4;
    if (counter >= Interface::kOutstanding) return;  // those by transaction id need no count of the kernel's
    Use& use = uses_[processor.role][noc];
    if (!use.first && uses_[processor.role][1 - noc].first) sees_idle_noc(processor, address, noc);
    use.is_its_own |= !use.first;
    if (use.first && !use.is_its_own && uses_[processor.role][1 - noc].is_its_own) {
        ledger_.add({"other_noc", *use.first, processor.actor()}, [&] {
            return join("uses NoC ", noc, " at {0}, but the kernel was given NoC ", 1 - noc,
                        ", so the barrier at {1} has no count to compare with. Use noc_index, or call "
                        "noc_local_state_init(",
                        noc, ") first, if no other kernel of the core uses that NoC");
        });
        return;
    }
    const Use& others = uses_[processor.role == kReader ? kWriter : kReader][noc];
    if (use.first && others.first && use.is_its_own && others.is_its_own) {
        ledger_.add(
            {.kind = "shared_noc", .actor = *use.first, .mentioned = *others.first, .only_if_stuck = true},
            [&] {
                return join("uses NoC ", noc,
                            " at {0}, and so does the core's other kernel, at {1}. Each one's barriers then "
                            "count the other's transfers. Give each a NoC of its own");
            });
    } else if (counter <= Interface::kWritesAcknowledged) {
        check_count(processor, address, use, counter == Interface::kWritesAcknowledged);
    }
}

// The count that the kernel expects shows in the value at which its barrier would end.
void Addressing::check_count(Processor& processor, u32 address, Use& use, bool of_writes) {
    const auto multicasts = std::exchange(use.multicasts[of_writes], {});
    const u32 noc = field(address, 16, 1);
    if (multicasts.empty() || !use.is_its_own) return;
    const u32 all = due_[noc][of_writes].value_or(0);
    const auto ends_at = [&](i64 more) { return !would_wait(processor, address, all + more, false); };
    if (ends_at(0)) return;
    i64 more = 1;
    while (std::abs(more) < kMostMiscounted && !ends_at(more)) more = more > 0 ? -more : 1 - more;
    if (!ends_at(more) || blame(multicasts, more, processor.actor())) return;
    ledger_.add({"multicast_count", multicasts[0].actor, processor.actor()}, [&] {
        return join("multicasts at {0} to ", Counted{multicasts[0].cores, "core"},
                    ", but the barrier at {1} counts on ", Counted{std::abs(more), "answer"},
                    more > 0 ? " more" : " fewer",
                    " than will come. The num_dests of this multicast, or of a later one, is wrong");
    });
}

// With no barrier after them, only the kernel's own count shows a wrong one.
void Addressing::ends(Processor& processor) {
    for (const u32 noc : {0, 1}) {
        const Use &use = uses_[processor.role][noc],
                  &others = uses_[processor.role == kReader ? kWriter : kReader][noc];
        for (const bool of_writes : {false, true}) {
            if (use.multicasts[of_writes].empty() || !use.is_its_own || others.first) continue;
            if (const auto more = drift(processor, noc, of_writes, due_[noc][of_writes].value_or(0));
                more && *more != 0)
                blame(use.multicasts[of_writes], *more, {});
        }
    }
}

// The drift changes after each wrong multicast, unless the compiler has kept the count in a register.
bool Addressing::blame(const std::vector<Multicast>& multicasts, i64 more, const Actor& barrier) {
    const Multicast* wrong = nullptr;
    i64 error = 0;
    for (size_t index = 0; index < multicasts.size(); ++index) {
        const i64 change =
            (index + 1 < multicasts.size() ? multicasts[index + 1].drift : more) - multicasts[index].drift;
        if (change == -multicasts[index].cores) return false;
        if (change != 0 && wrong == nullptr) std::tie(wrong, error) = std::pair{&multicasts[index], change};
    }
    if (wrong == nullptr || multicasts[0].drift != 0) return false;
    ledger_.add({"multicast_count", wrong->actor, barrier}, [&] {
        return join("multicasts at {0} to ", Counted{wrong->cores, "core"}, ", but gives ",
                    wrong->cores + error, " as their count, so ",
                    barrier.processor != nullptr ? "the barrier at {1} waits for" : "it counts on",
                    " the wrong number of answers. num_dests must be ", wrong->cores);
    });
    return true;
}

}  // namespace sim

#include "host/dispatcher.hpp"

#include <algorithm>

#include "core/core.hpp"

namespace sim {

bool Dispatcher::notes(const Request& request) {
    const bool fetches =
        request.kind == Request::kRead && request.deliveries[0].peer->kind == Tile::Kind::kPcie;
    if (fetches && prefetcher_ == nullptr) prefetcher_ = request.sender;
    if (request.actor.processor == nullptr) keep_launch_message(request);
    if (request.sender != prefetcher_) return false;
    if (request.kind == Request::kAtomic && !request.deliveries.empty())
        pages_[{request.deliveries[0].peer, request.remote}] += request.operand;
    return std::exchange(has_fetched_, fetches) && !fetches;
}

bool Dispatcher::is_go_signal(const Request& request) {
    const u64 signal = request.remote + 3;
    const Zeroed& l1 = request.sender->l1;
    const bool is_word = request.kind == Request::kWrite && !request.is_inline() && request.size == 4;
    if (!is_word || !request.has(Request::kMulticast) || request.actor.processor != nullptr ||
        !l1.holds(request.local, 4) || !is_go(signal, l1.bytes()[request.local + 3])) {
        return false;
    }
    signaller_ = request.sender;
    return true;
}

void Dispatcher::keep_launch_message(const Request& request) {
    const bool is_message = request.size > 4 && request.remote + request.size <= kMessagesEnd;
    if (request.kind != Request::kWrite || !is_message) return;
    for (const Request::Delivery& delivery : request.deliveries) {
        if (Core* const core = delivery.peer->as_core()) {
            const u8* const first = core->l1.bytes() + request.remote;
            first_messages_.try_emplace({core, request.remote}, first, first + request.size);
        }
    }
}

void Dispatcher::clear_launch_messages() {
    std::erase_if(first_messages_, [](const auto& each) {
        const auto [core, address] = each.first;
        if (!core->has_kernel()) core->write(address, each.second.data(), each.second.size());
        return !core->has_kernel();
    });
}

// Every go signal comes with commands, so the first ring has had more.
std::array<u64, 2> Dispatcher::pages() const {
    std::array<u64, 2> most{};
    for (const auto& [semaphore, count] : pages_)
        most = {std::max(most[0], count), std::max(most[1], std::min(most[0], count))};
    return most;
}

}  // namespace sim

#include <algorithm>

#include "core/core.hpp"
#include "noc/network.hpp"

namespace sim {
namespace {

// Silicon holds a linked tree for ever. Our trees may overlap where its do not, which must not be a hang.
constexpr Cycle kIdleHoldCycles = 1000;

}  // namespace

// Along the major axis as far as the rectangle, down a trunk on the other, and out to each end.
const Network::Tree& Network::tree_of(const Request& request) {
    const bool is_y_major = request.has(Request::kYMajor);
    u64 ends = 0;
    for (const Request::Delivery& each : request.deliveries)
        ends += fingerprint(each.peer->at.x, each.peer->at.y);
    const u64 start = request.sender->number << 2 | request.noc << 1 | u32(is_y_major);
    const auto [entry, is_new] = trees_.try_emplace({start, ends});
    Tree& tree = entry->second;
    if (!is_new) return tree;

    const Way major = is_y_major ? kAlongY : kAlongX, minor = is_y_major ? kAlongX : kAlongY;
    const auto along = [&](Way axis, const Tile* tile) {
        const Coord at = board_.on(request.noc, tile->at);
        return axis == kAlongX ? at.x : at.y;
    };
    u32 least = ~0U, most = 0;
    for (const Request::Delivery& each : request.deliveries) {
        least = std::min(least, along(major, each.peer));
        most = std::max(most, along(major, each.peer));
    }
    const u32 own = along(major, request.sender), trunk = least <= own && own <= most ? own : least;
    std::map<u32, u32> distances;
    for (const Request::Delivery& each : request.deliveries) {
        u32 steps = 0;
        walk(request.noc, board_.on(request.noc, request.sender->at),
             {{major, trunk}, {minor, along(minor, each.peer)}, {major, along(major, each.peer)}},
             [&](Hop hop) { distances[hop.link] = steps++; });
        tree.hops.push_back(steps - 2);
    }
    for (const auto& [link, distance] : distances) tree.links.emplace_back(&links_[link], distance);
    return tree;
}

// A sender that is refused tries again later, so the last holder wins while it has more to send.
void Network::reserve(Request& request) {
    const Tree& tree = tree_of(request);
    const Cycle now = agenda_.now;
    if (std::any_of(tree.links.begin(), tree.links.end(), [&](const auto& each) {
            return each.first->reserved_until > now && each.first->reserved_by != request.sender;
        })) {
        const u32 longest =
            std::min(costs_.first_retry << std::min(request.refusals, 8U), costs_.longest_retry);
        // Silicon draws the delay at random. This one is as scattered, and the same in every run.
        const u64 draw = fingerprint(2 * request.sender->number + request.noc + 1, request.refusals++) >> 32;
        agenda_.at<&Network::reserve>(now + 1 + Cycle(draw % longest), *this, request);
        return;
    }
    u32 farthest = 0;
    for (const u32 hops : tree.hops) farthest = std::max(farthest, hops);
    const Cycle granted = now + costs_.reservation + 2 * costs_.reserved_hop * farthest;
    hold(tree, request, granted + 1);
    agenda_.at<&Network::multicast>(granted, *this, request);
}

void Network::multicast(Request& request) {
    const Tree& tree = tree_of(request);
    const bool has_data = request.kind == Request::kWrite && !request.is_inline();
    const Cycle now = agenda_.now, cycles = link_cycles(has_data ? request.size : 0);
    Cycle taken = cycles;
    for (const auto& [link, distance] : tree.links) {
        taken = std::max(taken, link->carry(cycles, now + distance * costs_.reserved_hop));
    }
    const Cycle sent = now + taken;
    hold(tree, request, sent + (request.has(Request::kLinked) ? kIdleHoldCycles : 0));
    ++packets_sent;
    agenda_.at<&Interface::sent>(sent, request.sender->interfaces[request.noc], request);
    for (size_t index = 0; index < tree.hops.size(); ++index) {
        land(request.deliveries[index], false, sent + (tree.hops[index] + 1) * costs_.reserved_hop);
    }
}

void Network::hold(const Tree& tree, const Request& request, Cycle until) {
    for (const auto& [link, distance] : tree.links) {
        link->reserved_by = request.sender;
        link->reserved_until = until;
    }
}

}  // namespace sim

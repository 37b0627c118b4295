#include "noc/network.hpp"

#include <algorithm>

#include "core/core.hpp"

namespace sim {

Network::Network(const Board& board, Agenda& agenda)
    : board_(board),
      costs_(board.noc),
      agenda_(agenda),
      links_(2 * board.width * board.height * 4),
      channels_(links_.size() * 2 * kChannels) {
    for (size_t index = 0; index < channels_.size(); ++index)
        channels_[index].link = &links_[index % links_.size()];
}

Cycle Network::Link::carry(Cycle cycles, Cycle now) {
    const Cycle backlog = std::max(busy_until - now, Cycle{0});
    busy_until = now + backlog + cycles;
    return cycles + std::min(backlog, cycles * std::max(packets, 1U));
}

void Network::send(Request& request) {
    if (!request.has(Request::kMulticast)) {
        const bool has_data = request.kind == Request::kWrite && !request.is_inline();
        launch(request.deliveries[0], false, has_data ? request.size : 0);
        return;
    }
    const auto& links = tree_of(request).links;
    const bool is_held = std::all_of(links.begin(), links.end(), [&](const auto& each) {
        return each.first->reserved_until > agenda_.now && each.first->reserved_by == request.sender;
    });
    is_held ? multicast(request) : reserve(request);
}

void Network::answer(Request::Delivery& delivery) {
    const Request& request = *delivery.request;
    launch(delivery, true, request.kind == Request::kWrite ? 0 : request.size);
}

// NoC 0 goes along its row first, and NoC 1 along its column.
void Network::launch(Request::Delivery& delivery, bool is_answer, u32 bytes) {
    if (spare_.empty()) spare_.push_back(&packets_.emplace_back());
    Packet& packet = *spare_.back();
    spare_.pop_back();
    packet.delivery = &delivery;
    packet.is_answer = is_answer;
    packet.bytes = bytes;
    packet.cycles = link_cycles(bytes);
    packet.hops = packet.entered = packet.freed = 0;
    packet.tail = 0;

    const Request& request = *delivery.request;
    const u32 noc = request.noc, channel = is_answer ? kAnswers : request.channel();
    Coord from = board_.on(noc, request.sender->at), to = board_.on(noc, delivery.peer->at);
    if (is_answer) std::swap(from, to);
    const Leg x{kAlongX, to.x}, y{kAlongY, to.y};
    walk(noc, from, {noc == 0 ? x : y, noc == 0 ? y : x}, [&](Hop hop) {
        packet.route[packet.hops++] =
            &channels_[(2 * channel + u32(hop.has_wrapped)) * links_.size() + hop.link];
    });
    ++packets_sent;
    ask(packet);
}

void Network::ask(Packet& packet) {
    Channel& channel = *packet.route[packet.entered];
    if (!channel.is_taken) {
        channel.is_taken = true;
        enter(packet);
        return;
    }
    packet.next_waiting = nullptr;
    (channel.first_waiting == nullptr ? channel.first_waiting : channel.last_waiting->next_waiting) = &packet;
    channel.last_waiting = &packet;
}

void Network::enter(Packet& packet) {
    const Cycle now = agenda_.now;
    Request& request = *packet.delivery->request;
    Link& link = *packet.route[packet.entered]->link;
    Cycle& passed = packet.passed[packet.entered++];
    passed = now + link.carry(packet.cycles, now);
    ++link.packets;
    const bool has_arrived = packet.entered == packet.hops;
    const bool is_read = request.kind == Request::kRead;
    if (is_read && !packet.is_answer) {
        Channel* const channel = packet.route[packet.entered - 1];
        ++channel->reads;
        packet.delivery->last_channel = channel - channels_.data();
        if (packet.entered > 1) lose_read(*packet.route[packet.entered - 2]);
    }
    if (has_arrived && !packet.is_answer && packet.bytes != 0) {
        passed = std::max(passed, packet.delivery->peer->write_taken(request.remote, packet.bytes, now));
    }
    // The tail passes a link once the routers from there to the head can hold the whole packet.
    const u32 behind = has_arrived ? 0 : (packet.cycles - 1) / costs_.buffer_flits;
    for (; packet.freed + behind < packet.entered; ++packet.freed) {
        packet.tail += costs_.hop;
        for (u32 index = packet.freed; index < packet.entered; ++index) {
            packet.tail =
                std::max(packet.tail, packet.passed[index] - (index - packet.freed) * costs_.buffer_flits);
        }
        agenda_.at<&Network::free>(packet.tail, *this, *packet.route[packet.freed]);
        if (packet.freed == 0 && !packet.is_answer) {
            agenda_.at<&Interface::sent>(packet.tail, request.sender->interfaces[request.noc], request);
        } else if (packet.freed == 0 && is_read) {
            agenda_.at<&Network::lose_read>(packet.tail, *this, channels_[packet.delivery->last_channel]);
        }
    }
    if (has_arrived) {
        land(*packet.delivery, packet.is_answer, packet.tail);
        spare_.push_back(&packet);
    } else {
        agenda_.at<&Network::ask>(now + costs_.hop, *this, packet);
    }
}

void Network::free(Channel& channel) {
    --channel.link->packets;
    if (channel.reads != 0) {
        const bool ends_at_tile = (channel.link - links_.data()) % 4 == kOutOfRouter;
        channel.is_full = channel.reads >= (ends_at_tile ? costs_.open_reads : costs_.buffer_flits);
    }
    if (!channel.is_full) pass_on(channel);
}

void Network::lose_read(Channel& channel) {
    --channel.reads;
    if (std::exchange(channel.is_full, false)) pass_on(channel);
}

void Network::pass_on(Channel& channel) {
    Packet* const next = channel.first_waiting;
    channel.is_taken = next != nullptr;
    if (next != nullptr) {
        channel.first_waiting = next->next_waiting;
        enter(*next);
    }
}

void Network::land(Request::Delivery& delivery, bool is_answer, Cycle cycle) {
    Interface& interface = delivery.request->sender->interfaces[delivery.request->noc];
    if (is_answer) {
        agenda_.at<&Interface::take_answer>(cycle + costs_.landing, interface, delivery);
    } else {
        // What follows a slow request on its virtual channel stays behind it. What a core sends to itself
        // does not, since it crosses no link on which other traffic could hold it up.
        const Request& request = *delivery.request;
        Cycle& held_until = interface.held_until[request.channel()];
        if (request.is_slow) held_until = std::max(held_until, cycle + Processor::kSlowCycles);
        if (held_until > cycle && delivery.peer != request.sender) cycle = ++held_until;
        agenda_.at<&Interface::serve>(cycle + costs_.landing, interface, delivery);
    }
}

}  // namespace sim

// Moves packets from link to link, on both NoCs (RoutingPaths.md).
//
// A packet holds a virtual channel of each link from its head to its tail, so one that waits blocks those
// behind it. Packets on different virtual channels of a link share its rate. A multicast reserves its whole
// tree of links before any data leaves, and a linked one keeps it for the next. A tile takes only a few
// reads at once, and the rest fill the routers before it.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <vector>

#include "chip/agenda.hpp"
#include "noc/request.hpp"

namespace sim {

class Network {
public:
    Network(const Board& board, Agenda& agenda);

    // Each tells the sender's interface when a request has left, and when a packet has had its effect.
    void send(Request& request);
    void answer(Request::Delivery& delivery);

    // A header, and a flit in 32 of every 33 cycles.
    u32 link_cycles(u32 bytes) const {
        const u32 flits = (bytes + costs_.flit_bytes - 1) / costs_.flit_bytes;
        return 1 + flits + flits / 32;
    }

    u64 packets_sent = 0;

private:
    static constexpr u32 kLongestRoute = 2 * Board::kMostColumns + Board::kMostRows + 2;
    static constexpr u32 kAnswers = 8, kChannels = 9;  // a request names its own virtual channel
    enum Way : u8 { kAlongX, kAlongY, kIntoRouter, kOutOfRouter };

    struct Hop {
        u32 link;
        bool has_wrapped;  // past an edge a packet changes its virtual channel, so a ring cannot deadlock
    };
    struct Leg {
        Way axis;
        u32 goal;
    };
    struct Packet;
    struct Link {
        Cycle busy_until = 0, reserved_until = 0;
        u32 packets = 0;
        const Core* reserved_by = nullptr;

        // Returns the cycles that a packet takes here, taking turns with the others.
        Cycle carry(Cycle cycles, Cycle now);
    };
    struct Channel {
        Link* link = nullptr;
        bool is_taken = false, is_full = false;
        u32 reads = 0;  // the requests that wait at its far end
        Packet *first_waiting = nullptr, *last_waiting = nullptr;
    };
    struct Packet {
        Request::Delivery* delivery;
        bool is_answer;
        u32 bytes, cycles;
        u32 hops, entered, freed;
        Cycle tail;  // when it passes the last link for which that is known
        Packet* next_waiting;
        std::array<Channel*, kLongestRoute> route;
        std::array<Cycle, kLongestRoute> passed;  // when the tail could pass each, were nothing in its way
    };
    struct Tree {
        std::vector<std::pair<Link*, u32>> links;  // each with its distance from the sender
        std::vector<u32> hops;                     // to each end
    };

    template <class Visit>
    void walk(u32 noc, Coord from, std::initializer_list<Leg> legs, const Visit& visit) const;
    void launch(Request::Delivery& delivery, bool is_answer, u32 bytes);
    void ask(Packet& packet);
    void enter(Packet& packet);
    void free(Channel& channel);
    void pass_on(Channel& channel);
    void lose_read(Channel& channel);
    void land(Request::Delivery& delivery, bool is_answer, Cycle cycle);

    const Tree& tree_of(const Request& request);
    void reserve(Request& request);
    void multicast(Request& request);
    static void hold(const Tree& tree, const Request& request, Cycle until);

    const Board& board_;
    const NocCosts& costs_;
    Agenda& agenda_;
    std::vector<Link> links_;
    std::vector<Channel> channels_;
    std::deque<Packet> packets_;
    std::vector<Packet*> spare_;
    std::map<std::array<u64, 2>, Tree> trees_;
};

// Each NoC counts its routers in the direction in which its packets travel, and both axes wrap around.
template <class Visit>
void Network::walk(u32 noc, Coord from, std::initializer_list<Leg> legs, const Visit& visit) const {
    const auto link = [&](Way way) {
        return ((noc * board_.height + from.y) * board_.width + from.x) * 4 + way;
    };
    visit(Hop{link(kIntoRouter), false});
    for (const Leg leg : legs) {
        u32& at = leg.axis == kAlongX ? from.x : from.y;
        const u32 start = at, size = leg.axis == kAlongX ? board_.width : board_.height;
        for (; at != leg.goal; at = at + 1 == size ? 0 : at + 1) visit(Hop{link(leg.axis), at < start});
    }
    visit(Hop{link(kOutOfRouter), false});
}

}  // namespace sim

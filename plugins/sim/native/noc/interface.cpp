#include "noc/interface.hpp"

#include <algorithm>
#include <bit>

#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

constexpr u32 kConfig = 0x100, kTranslates = 14;

struct Stages {
    u8 started, sent, received;
};

// The counters that a request moves, by its kind and whether it is posted. Counter 63 is unused.
Stages stages_of(const Request& request) {
    const bool is_posted = !request.wants_answer();
    if (request.kind == Request::kRead) return {0x0E, 0x05, 0x35};
    if (request.kind == Request::kAtomic)
        return is_posted ? Stages{63, 0x07, 0x37} : Stages{0x0F, 0x06, 0x36};
    return is_posted ? Stages{0x0D, 0x0B, 0x3B} : Stages{0x0C, 0x0A, 0x3A};
}

}  // namespace

Interface::Interface(Core& core, u32 noc)
    : core_(core), map_(core.registers), noc_(noc), buffer_bits_(std::countr_zero(map_.buffer_bytes)) {
    const Board& board = core.chip.board;
    const Coord at = board.on(noc, core.at);
    const u32 type = core.kind == Tile::Kind::kEthernet ? 2 : board.arch == Arch::kBlackhole ? 1 : 0;
    for (Buffer& buffer : buffers_) {
        buffer[map_.node_id / 4] =
            at.x | at.y << 6 | board.width << 12 | board.height << 19 | (1 - noc) << 28;
        buffer[map_.node_id / 4 + 1] = core.number | type << 16 | noc << 24;
    }
    config_[0] = 1 << kTranslates;
    config_[(map_.logical_id - kConfig) / 4] = core.named.x | core.named.y << 6;
}

const u32* Interface::word(u32 offset) const {
    if (offset >= kCounters && offset < kCountersEnd) return &counters_[(offset - kCounters) / 4];
    if (offset - kConfig < sizeof config_) return &config_[(offset - kConfig) / 4];
    const u32 buffer = offset >> buffer_bits_, within = field(offset, 0, buffer_bits_);
    return buffer < buffers_.size() && within < map_.node_id + 12 ? &buffers_[buffer][within / 4] : nullptr;
}

bool Interface::write(u32 offset, u32 value) {
    const u32 index = offset >> buffer_bits_, within = field(offset, 0, buffer_bits_);
    if (index < buffers_.size() && within <= map_.command) {
        if (within != map_.command) {
            buffers_[index][within / 4] = value;
        } else if (bit(value, 0)) {
            submit(buffers_[index]);
        }
    } else if (offset - kConfig < sizeof config_) {
        config_[(offset - kConfig) / 4] = value;
    } else if (offset == map_.clear_outstanding) {
        for (u32 id = 0; id < 16; ++id) counters_[kOutstanding + id] *= bit(value, id) ? 0 : 1;
        core_.stir();
    } else {
        return false;
    }
    return true;
}

// The buffer stays busy until its last packet starts.
void Interface::submit(Buffer& buffer) {
    Chip& chip = core_.chip;
    if (busy(buffer) != 0) {
        stop(Blame::kProgram, "it gave NoC %u a command through a buffer that still held the last", noc_);
    }
    read_command(buffer.data(), core_, noc_, command_);
    const bool is_a_kernels = core_.observer != nullptr && chip.acting == nullptr &&
                              chip.running != nullptr && chip.running->in_kernel();
    command_.actor = is_a_kernels ? chip.running->actor() : Actor{};
    command_.is_slow = is_a_kernels && chip.running->pc == chip.running->slow_pc;
    busy(buffer) = 1;
    u32 offset = 0;
    do {
        Request& request = chip.requests.take(command_);
        request.size = std::min(command_.size - offset, chip.board.noc.packet_bytes);
        request.local += offset;
        request.remote += offset;
        offset += request.size;
        request.busy = offset == command_.size ? &busy(buffer) : nullptr;
        request.unserved = request.deliveries.size();
        request.unanswered = request.wants_answer() ? request.unserved : 0;
        if (is_a_kernels) core_.observer->issues(request);
        counters_[kOutstanding + request.transaction] += request.unanswered;
        counters_[kOutgoing + request.transaction] += request.kind == Request::kWrite ? 1 : 0;
        queue_.push_back(&request);
    } while (offset < command_.size);
    if (!is_sending_) start_next();
    core_.stir();
}

void Interface::start_next() {
    is_sending_ = !queue_.empty();
    if (!is_sending_) return;
    Request& request = *queue_.front();
    queue_.pop_front();
    if (request.busy != nullptr) *request.busy = 0;
    ++counters_[kAccepted];
    ++counters_[stages_of(request).started];
    Listener* const listener = core_.chip.listener;
    if (listener == nullptr || !listener->holds(request)) core_.chip.network.send(request);
}

// A write takes its data only now, so a kernel that changes the source too early sends the change.
void Interface::sent(Request& request) {
    core_.chip.acting = &request.actor;
    ++counters_[stages_of(request).sent];
    request.is_sent = true;
    if (request.kind == Request::kWrite) {
        const u32 flit = core_.chip.board.noc.flit_bytes;
        --counters_[kOutgoing + request.transaction];
        if (!request.is_inline()) {
            counters_[kFlitsWritten + (request.wants_answer() ? 0 : 1)] += (request.size + flit - 1) / flit;
            request.data.resize(request.size);
            if (request.size != 0) core_.read(request.local, request.data.data(), request.size);
        }
    }
    release_if_done(request);
    start_next();
    core_.stir();
}

void Interface::serve(Request::Delivery& delivery) {
    Chip& chip = core_.chip;
    Request& request = *delivery.request;
    chip.acting = &request.actor;
    --request.unserved;
    Core* const other = delivery.peer->as_core();
    if (other != nullptr) {
        ++other->interfaces[noc_].counters_[stages_of(request).received];
        const bool is_told = other->observer != nullptr && request.actor.processor != nullptr;
        if (is_told && request.kind != Request::kRead) other->observer->receives(request);
    }
    carry_out(delivery);
    if (other != nullptr) other->stir();
    if (request.wants_answer()) {
        const Cycle now = chip.now();
        const Cycle start = request.kind == Request::kRead
                                ? delivery.peer->read_done(request.remote, request.size, now) -
                                      chip.network.link_cycles(request.size)
                                : now + delivery.peer->acknowledgement_cycles();
        chip.agenda.at<&Network::answer>(start, chip.network, delivery);
    }
    release_if_done(request);
}

void Interface::take_answer(Request::Delivery& delivery) {
    Request& request = *delivery.request;
    core_.chip.acting = &request.actor;
    --request.unanswered;
    if (core_.observer != nullptr && request.actor.processor != nullptr) core_.observer->is_answered(request);
    if (request.kind == Request::kRead) {
        const u32 flit = core_.chip.board.noc.flit_bytes;
        if (request.size != 0) core_.write(request.local, request.data.data(), request.size);
        counters_[kFlitsRead] += (request.size + flit - 1) / flit;
    } else if (request.kind == Request::kAtomic) {
        core_.write(request.local, reinterpret_cast<const u8*>(&delivery.answer), 4);
    }
    constexpr std::array kAnswered{kReadsAnswered, kAtomicsAnswered, kWritesAcknowledged};
    ++counters_[kAnswered[request.kind]];
    --counters_[kOutstanding + request.transaction];
    release_if_done(request);
    core_.stir();
}

void Interface::release_if_done(Request& request) {
    if (request.is_sent && request.unserved == 0 && request.unanswered == 0)
        core_.chip.requests.release(request);
}

}  // namespace sim

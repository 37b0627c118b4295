// One packet's worth of a NoC command, from the kernel's line that gave it until its last answer.
#pragma once

#include <deque>
#include <vector>

#include "chip/tile.hpp"
#include "riscv/calls.hpp"

namespace sim {

class Requests;

struct Request {
    enum Kind : u8 { kRead, kAtomic, kWrite };
    // Bits of NOC_CTRL.
    enum Flag : u8 {
        kByteEnables = 2,
        kInline,
        kWantsAnswer,
        kMulticast,
        kLinked,
        kYMajor = 16,
        kToSenderToo
    };

    // The far end of a unicast, or one of those of a multicast.
    struct Delivery {
        Request* request;
        Tile* peer;
        u32 answer = 0;        // of an atomic
        u32 last_channel = 0;  // of a read, which waits there until it is answered
    };

    bool has(Flag flag) const { return bit(control, flag); }
    bool wants_answer() const { return kind == kRead || has(kWantsAnswer); }
    u32 channel() const { return field(control, 13, 3); }
    bool is_inline() const { return kind == kWrite && has(kInline); }
    // Whether it is no larger than a semaphore.
    bool is_signal() const { return kind == kAtomic || (kind == kWrite && size <= 16); }

    Kind kind = kRead;
    u32 noc = 0, control = 0, transaction = 0, size = 0;
    u64 local = 0, remote = 0;
    u64 length_field = 0;  // NOC_AT_LEN_BE, where that is an atomic's operation or a mask of bytes
    u32 operand = 0;
    bool wraps = false;   // a multicast's rectangle, around the chip's edge
    u32* busy = nullptr;  // the command buffer's flag, if this is its last packet
    Actor actor;          // nobody, for the firmware's
    Core* sender = nullptr;
    Coord named, corner;   // as the kernel gave them: the far end, and a multicast's first corner
    bool is_slow = false;  // see Processor::slow_pc

    bool is_sent = false;
    u32 unserved = 0, unanswered = 0, refusals = 0;

    u32 holders = 0;
    Requests* pool = nullptr;
    std::vector<Delivery> deliveries;
    std::vector<u8> data;
    // What an observer sends along with it.
    u32 tag = 0;
    std::vector<i32> notes, clock;
};

class Requests {
public:
    // A copy of the command, which goes back to the pool once its last holder has released it.
    Request& take(const Request& command) {
        if (free_.empty()) free_.push_back(&all_.emplace_back());
        Request& request = *free_.back();
        free_.pop_back();
        request = command;  // its vectors keep their memory
        request.holders = 1;
        request.pool = this;
        for (Request::Delivery& delivery : request.deliveries) delivery.request = &request;
        return request;
    }

    void release(Request& request) {
        if (--request.holders == 0) free_.push_back(&request);
    }

private:
    std::deque<Request> all_;
    std::vector<Request*> free_;
};

// Keeps a request out of the pool.
class Held {
public:
    explicit Held(Request& request) : request_(&request) { ++request.holders; }
    Held(const Held& other) : Held(*other.request_) {}
    Held& operator=(Held other) {
        std::swap(request_, other.request_);
        return *this;
    }
    ~Held() { request_->pool->release(*request_); }

    Request& operator*() const { return *request_; }
    Request* operator->() const { return request_; }

private:
    Request* request_;
};

}  // namespace sim

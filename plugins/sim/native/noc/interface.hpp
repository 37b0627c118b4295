// A core's interface to one NoC. It sends commands in order, and counts them (MemoryMap.md, Counters.md).
#pragma once

#include <array>
#include <deque>

#include "noc/request.hpp"

namespace sim {

class Interface {
public:
    static constexpr u32 kCounters = 0x200, kCountersEnd = 0x300;
    // Offsets in a command buffer. The board has those that differ between the chips.
    enum Register : u8 {
        kTarget = 0x00,
        kReturn = 0x0C,
        kTag = 0x18,
        kControl = 0x1C,
        kLength = 0x20,
        kExclusion = 0x2C,  // Blackhole's alone
    };
    enum Counter : u8 {
        kAtomicsAnswered = 0x00,
        kWritesAcknowledged = 0x01,
        kReadsAnswered = 0x02,
        kFlitsRead = 0x03,
        kAccepted = 0x04,
        kFlitsWritten = 0x08,  // and the next for posted writes
        kWritesSent = 0x0A,    // likewise
        kOutstanding = 0x10,   // one for each transaction id
        kOutgoing = 0x20,      // likewise
    };

    Interface(Core& core, u32 noc);

    // Null, or false, for an offset that has no register which is modelled.
    const u32* word(u32 offset) const;
    bool write(u32 offset, u32 value);

    void sent(Request& request);
    void serve(Request::Delivery& delivery);
    void take_answer(Request::Delivery& delivery);

    std::array<Cycle, 8> held_until{};  // by virtual channel

private:
    using Buffer = std::array<u32, 20>;

    u32& busy(Buffer& buffer) const { return buffer[map_.command / 4]; }
    void submit(Buffer& buffer);
    void start_next();
    void release_if_done(Request& request);

    Core& core_;
    const RegisterMap& map_;
    u32 noc_, buffer_bits_;
    bool is_sending_ = false;
    std::array<Buffer, 4> buffers_{};
    std::array<u32, 32> config_{};
    std::array<u32, 64> counters_{};
    std::deque<Request*> queue_;
    Request command_;
};

// Reads what a kernel asks for from a command buffer, and checks it.
void read_command(const u32* buffer, Core& sender, u32 noc, Request& command);
// The effect of a request at its far end.
void carry_out(Request::Delivery& delivery);

}  // namespace sim

// A core's tracker with the checks on: it hands each access to the check that it concerns.
#pragma once

#include "observe/sanitizer/addressing.hpp"
#include "observe/sanitizer/counts.hpp"
#include "observe/sanitizer/credits.hpp"
#include "observe/sanitizer/destination.hpp"
#include "observe/sanitizer/extents.hpp"
#include "observe/sanitizer/flights.hpp"
#include "observe/sanitizer/handshakes.hpp"
#include "observe/sanitizer/pages.hpp"
#include "observe/sanitizer/setup.hpp"

namespace sim {

// In a launch that is checked, every core's tracker is one of these.
class Sanitizer final : public Tracker, ComputeObserver {
public:
    Sanitizer(Core& core, u32 l1_base, Findings& findings);

    void start(Kernels& known) override;
    void concludes(bool has_ended) override;
    Origin loads(Processor& processor, u32 address, u32 size, Origin origin) override;
    void stores(Processor& processor, const Store& store) override;
    Origin reads_table(Processor& processor, u32 offset) override;
    void ends(Processor& processor) override;
    void unit_touches(const Actor& actor, u32 address, u32 size, bool writes) override;
    void issues(Request& request) override;
    void receives(Request& request) override;
    void is_answered(Request& request) override;

private:
    void configures(const Actor& actor, u32 address) override { setup_.stores(actor, address); }
    void pushes(const Actor& actor, u32 word) override { setup_.pushes(actor, word); }
    void issues(const Actor& actor, u32 word, const Opcode& opcode) override;
    void unpacks(const Actor& actor, const Unpack& unpack) override;
    void has_packed(const Actor& actor, u32 first_row) override;

    void loads_argument(Processor& processor, u32 address, bool is_common);
    Extent moves(const Actor& actor, BufferCounter which, u32 value) override;
    void plain(Processor& processor, const Deed& deed, Extent bytes, Origin origin, bool changes);
    void touches(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes);
    // Returns whether it goes to a tensor.
    bool reaches(Request& request, Tile& peer, Origin origin);

    Findings& findings_;
    Counts counts_;
    Flights flights_;
    Pages pages_;
    Credits credits_;
    Handshakes handshakes_;
    Extents extents_;
    Addressing addressing_;
    Destination destination_;
    Setup setup_;
    u32 unpacked_format_ = 0;
    std::array<const GivenArguments*, kProcessors> given_{};
    std::array<u64, kProcessors> known_{};  // a bit for each buffer whose pointers the processor has read
    // Of the two addresses in each of the NoCs' command buffers, and the buffer that was last written.
    std::array<std::array<Origin, 2>, 8> command_origins_{};
    u32 command_ = 0;
    std::array<Origins, kProcessors> origins_;
};

}  // namespace sim

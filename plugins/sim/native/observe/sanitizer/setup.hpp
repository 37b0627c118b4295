// Which line set up each thing that a Tensix instruction relies on. What an earlier kernel left counts as
// unset. Whether that line is the right init is a matter of the kernel API's names, which ttprobe_sim judges.
#pragma once

#include "observe/sanitizer/findings.hpp"

namespace sim {

class Setup {
public:
    Setup(Tracker& tracker, Findings& findings)
        : tracker_(tracker), findings_(findings), backend_(tracker.core.coprocessor.backend) {}

    // From the RISC-Vs, in the order of their programs.
    void stores(const Actor& actor, u32 address);
    void pushes(const Actor& actor, u32 word);

    void issues(const Actor& actor, u32 word, const Opcode& opcode);
    // A unit reads or writes a page of that buffer, as values of that format.
    void converts(const Actor& actor, u32 format, const Buffer& buffer);
    // Modes that outlast their op, until its uninit: the unpacker's tilizing, and the packer's edge masks on
    // what that call computed.
    void tilizes(const Actor& actor) { relies(actor, "mode", unpacker_mode_); }
    void masks(const Actor& writer) {
        if (writer.processor != nullptr) relies(writer, "mode", edge_masks_);
    }

private:
    struct Thread {
        Actor macro;
        std::array<Actor, 32> replay;
        std::array<Actor, 8> modifiers;
        bool is_started = false;
    };

    void configures(const Actor& actor, u32 word);
    std::optional<u32> word_written_by(u32 instruction) const;
    void issues_vector(const Actor& actor, u32 word);
    void relies(const Actor& actor, const char* kind, const Actor& setter, i32 buffer = -1, i32 format = -1);
    void needs_start(const Actor& actor);

    Tracker& tracker_;
    Findings& findings_;
    const Backend& backend_;
    std::array<Thread, kThreads> threads_;
    std::array<Actor, 16> vector_words_;  // as SFPCONFIG numbers them: the macros' sequences, and constants
    Actor table_;                         // in the vector unit's registers
    Actor unpacker_mode_, edge_masks_;
    bool is_spoilt_ = false;
};

}  // namespace sim

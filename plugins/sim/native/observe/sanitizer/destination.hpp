// Follows the destination registers from acquire to commit, wait and release, as math and the packer use
// them.
#pragma once

#include "observe/sanitizer/findings.hpp"

namespace sim {

class Destination {
public:
    Destination(Core& core, Findings& findings) : coprocessor_(core.coprocessor), findings_(findings) {}

    void issues(const Actor& actor, u32 word, const Opcode& opcode);
    void unpacks(const Actor& actor, const Unpack& unpack);
    void packs(const Actor& actor, u32 row);
    // The call that last wrote that row's tile, other than through the vector unit.
    const Actor& writer_of(u32 row) const { return writers_[row % Dst::kRows / kTileRows]; }
    // The kernel has ended, or cannot go on.
    void concludes(bool has_ended);

private:
    static constexpr u32 kTileRows = 64, kHalfRows = Dst::kRows / 2;

    // What one side has of them. A section runs from an acquire to its commit, or a wait to its release.
    struct Side {
        std::optional<Actor> opened, closed;  // the first is set within a section
        bool has_used = false;                // in the present or the last section
        u32 sections = 0;
    };

    void synchronises(const Actor& actor, u32 word);
    void opens(const Actor& actor);
    void closes(const Actor& actor);
    void uses(const Actor& actor, u32 row, bool reads, bool writes);
    u32 halves() const { return coprocessor_.semaphore_limits[Coprocessor::kDstSemaphore] == 2 ? 2 : 1; }
    Side& side_of(const Actor& actor) { return actor.processor->role == kPack ? pack_ : math_; }
    // After one mistake the rest is its consequence, so only the first is told.
    template <class Say>
    void report(Ledger& ledger, const Finding& finding, const Say& say) {
        if (!is_spoilt_) ledger.add(finding, say);
        is_spoilt_ |= &ledger == &findings_.faults;
    }

    const Coprocessor& coprocessor_;
    Findings& findings_;
    bool is_started_ = false, is_spoilt_ = false;
    Side math_, pack_;
    std::array<u32, 2> written_{};  // for each half, a bit for each tile
    std::array<Actor, Dst::kRows / kTileRows> writers_;
};

}  // namespace sim

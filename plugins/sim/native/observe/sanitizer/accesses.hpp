// What a launch read and wrote outside its circular buffers. Only ttnn knows whether tensors lie there.
#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "observe/sanitizer/ledger.hpp"

namespace sim {

class Accesses {
public:
    // `origin` is the kernel's argument from which it worked the address out, or 0.
    void note(const Actor& actor, const Deed& deed, Extent bytes, u32 origin, const Tile& bank);

    // Gathers those of all cores at one site, while the launch's kernels are still known.
    void close();
    // One `Access` of ttprobe_sim/findings.py for each of those groups. Most are right, and need no more.
    void write(Json& json) const;
    // One for each core of a group.
    void write_cores(Json& json, size_t group) const;

private:
    struct Own {
        Actor actor;
        const Deed* deed;
        const Tile* bank;
        u32 origin;
        std::vector<Extent> spans;
    };
    struct Group {
        Site site;
        std::vector<const Own*> members;
    };

    static void write(Json& json, const Group& group, const Own& own, const std::vector<Extent>& spans);

    std::deque<Own> all_;
    std::map<std::tuple<Actor, const Tile*, u32, const Deed*>, Own*> known_;
    std::vector<Group> groups_;
};

}  // namespace sim

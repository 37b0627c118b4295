// What is seen of ttnn's prefetcher and dispatcher on the NoC. They are kernels, and run as any other.
#pragma once

#include <map>

#include "chip/chip.hpp"

namespace sim {

class Dispatcher {
public:
    // Of each request, as it is sent. Returns whether the prefetcher now acts on new commands of the host.
    bool notes(const Request& request);
    // Whether it is the signal that starts a program.
    bool is_go_signal(const Request& request);
    bool runs_on(const Tile* tile) const { return tile == prefetcher_ || tile == signaller_; }
    // How many pages have gone through the ring of commands, and through that of go signals.
    std::array<u64, 2> pages() const;
    // A core with no part in a program answers its signal on the NoC that an old launch message names. So
    // these are put back as they were at first, once no program waits.
    void clear_launch_messages();

private:
    void keep_launch_message(const Request& request);

    const Tile *prefetcher_ = nullptr, *signaller_ = nullptr;
    bool has_fetched_ = false;
    std::map<std::pair<const Tile*, u64>, u64> pages_;  // by the semaphore that counts them
    std::map<std::pair<Core*, u64>, std::vector<u8>> first_messages_;
};

}  // namespace sim

// What is noted of every core in every launch: enough to say who waits for whom. The checks build on it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/core.hpp"
#include "observe/buffers.hpp"
#include "observe/kernels.hpp"

namespace sim {

class Sampler;

class Tracker : public Observer {
public:
    // Below `l1_base` lie the firmware, the kernels, their arguments and the semaphores.
    Tracker(Core& core, u32 l1_base);
    ~Tracker() override;

    // Of the kernels that are loaded, and have not started.
    virtual void start(Kernels& known);
    // They have ended, or the launch cannot go on.
    virtual void concludes(bool /*has_ended*/) {}

    Origin loads(Processor& processor, u32 address, u32 size, Origin origin) override;
    void stores(Processor& processor, const Store& store) override;
    Origin reads_table(Processor& /*processor*/, u32 /*offset*/) override { return 0; }
    void writes_table(Processor& processor, u32 offset, i32 step) override;
    void ends(Processor& processor) override;
    void unit_touches(const Actor& /*actor*/, u32 /*address*/, u32 /*size*/, bool /*writes*/) override {}
    void unit_stores(const Actor& actor, u32 address, u32 value) override;
    void issues(Request& request) override;
    void receives(Request& request) override;
    void is_answered(Request& request) override;
    void sample(Cycle now) override;

    bool is_semaphore(i64 address) const;
    Text word_name(i64 address) const;
    // Who moves that counter: one that has, or else one that has waited for the other counter.
    const Actor* supplier(BufferCounter which, const Processor& waiter);
    const Actor* signaller(u32 address) const;

    Core& core;
    const u32 l1_base;
    Buffers buffers;
    std::array<const Kernel*, kProcessors> kernels{};
    std::array<u32, kProcessors> entries{};  // the firmware may call the next program before this one is told
    bool has_unknown_kernel = false;
    u64 pages_moved = 0;
    std::set<u32> counted;  // the words that atomics changed
    std::array<std::optional<Held>, kProcessors> last_multicasts;
    std::unique_ptr<Sampler> sampler;

protected:
    // It pushes or pops. Returns those pages, counted from the launch's first.
    virtual Extent moves(const Actor& actor, BufferCounter which, u32 value);

private:
    std::map<u32, Actor> signals_;  // who last wrote each word of the size of a semaphore
    u32 semaphores_ = 0;
};

inline Tracker* tracker_of(Tile& tile) {
    return tile.as_core() != nullptr ? static_cast<Tracker*>(tile.as_core()->observer) : nullptr;
}

// Empty if its own memory does not hold them.
std::span<u32> own_words(Processor& processor, u32 address, u32 bytes);
const char* role_name(Role role);
Text title(const Processor& processor);

// A kernel's file, and an address in it followed by those of the calls that led there. Null outside kernels.
struct Site {
    const Kernel* kernel = nullptr;
    std::vector<u32> addresses;

    explicit Site(const Actor& actor);
    bool operator<(const Site& other) const;
    void write(Json& json) const;
};

// What the checks and a deadlock report. `{0}`, `{1}` and so on in its text stand for its actors' lines.
struct Fault {
    const char* kind;
    Text text{};
    std::vector<Actor> actors;              // the first is at fault
    bool did_harm = false;                  // data was really lost, or used too early
    std::optional<Extent> unless_tensor{};  // it is no fault if this lies within one tensor in L1
    i32 buffer = -1, format = -1;
    u32 order = 0;  // in which it was found

    void write(Json& json) const;
};

}  // namespace sim

// What the checks found in one launch. docs/checks.md says what counts as a fault.
#pragma once

#include <cstring>
#include <deque>
#include <map>
#include <tuple>

#include "observe/tracker.hpp"

namespace sim {

// What an access does, in the words of a message.
struct Deed {
    const char* words;
    bool writes;  // it changes the memory that it names
};
inline constexpr Deed kLoads{"loads from", false}, kStores{"stores to", true};
inline constexpr Deed kUnpacks{"unpacks", false}, kPacks{"packs into", true}, kAddsTo{"adds to", false};
inline constexpr Deed kReadsInto{"reads into", true},
    kWritesFrom{"writes from", false};                                  // a transfer's near end
inline constexpr Deed kReads{"reads", false}, kWrites{"writes", true};  // and its far end

struct Finding {
    const char* kind;
    Actor actor;
    Actor mentioned{};
    bool did_harm = false;
    const Buffer* by_counts = nullptr;  // a buffer whose counts said which page is meant
    std::optional<Extent> unless_tensor{};
    i32 buffer = -1;
    bool only_if_stuck = false;
};

class Ledger {
public:
    explicit Ledger(u32& found) : found_(found) {}

    // One kind at one place is noted once, and only then put into words.
    template <class Say>
    void add(const Finding& finding, const Say& say) {
        if (Text* text = note(finding)) *text = say();
    }

    bool empty() const { return entries_.empty(); }
    // In the order in which they were found. Until a launch ends, pointers run ahead of their counts.
    void write(Json& json, bool has_ended) const;

private:
    struct Entry {
        Fault fault;
        const Buffer* by_counts;
        bool only_if_stuck;
    };

    Text* note(const Finding& finding);

    u32& found_;
    std::deque<Entry> entries_;
    std::map<std::tuple<Actor, i32, u64>, Entry*> known_;
};

}  // namespace sim

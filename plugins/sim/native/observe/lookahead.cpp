#include "observe/lookahead.hpp"

#include <algorithm>

#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

constexpr u32 kMostSteps = 100, kMostStepsWithStores = 2000;

struct Word {
    u32 address, value;
    bool operator==(const Word&) const = default;
};

// A copy of the RISC-V that changes nothing but itself.
class Shadow {
public:
    Shadow(const Processor& processor, bool may_store, std::optional<Word> supposed)
        : processor_(processor),
          may_store_(may_store),
          supposed_(supposed),
          now_{processor.pc, processor.x, {}} {}

    // Brent's way: the state is kept at each power of two of steps, and a loop comes back to one of those.
    std::optional<Loop> find_loop() {
        State kept = now_;
        loop_.start = now_.pc;
        for (u32 steps = 1; steps <= (may_store_ ? kMostStepsWithStores : kMostSteps) && step(); ++steps) {
            now_.x[kSink] = kept.x[kSink];
            if (now_ == kept) return std::move(loop_);
            loop_.start = std::min(loop_.start, now_.pc);
            if (steps >= 8 && std::has_single_bit(steps)) {
                kept = now_;
                loop_.start = now_.pc;
                loop_.polls.clear();
            }
        }
        return std::nullopt;
    }

private:
    struct State {
        u32 pc;
        Registers x;
        std::vector<Word> stored;
        bool operator==(const State&) const = default;
    };

    bool is_own(u32 address) const { return address - kOwnMemory < processor_.own_bytes(); }

    Word* stored_word(u32 address) {
        for (Word& word : now_.stored) {
            if (word.address == (address & ~3U)) return &word;
        }
        return nullptr;
    }

    std::optional<u32> read(u32 address) {
        if (is_own(address)) {
            const Word* const word = stored_word(address);
            return word != nullptr ? word->value : processor_.own[(address - kOwnMemory) / 4];
        }
        const u32* const word = shared_word(processor_.core, address);
        return word != nullptr ? std::optional(*word) : std::nullopt;
    }

    bool load(const Instruction& instruction, u32 address) {
        const std::optional<u32> word = read(address);
        if (!word) return false;
        const bool is_supposed = supposed_ && supposed_->address == address;
        now_.x[instruction.rd] =
            is_supposed ? loaded(instruction, 0, supposed_->value) : loaded(instruction, address, *word);
        if (is_own(address)) return true;
        const auto known =
            std::find_if(loop_.polls.begin(), loop_.polls.end(),
                         [address](const Loop::Poll& each) { return each.address == address; });
        if (known == loop_.polls.end()) {
            loop_.polls.push_back({address, now_.pc});
        } else {
            known->pc = std::min(known->pc, now_.pc);
        }
        return true;
    }

    // Whether it would go unnoticed by all else.
    bool store(const Instruction& instruction, u32 address) {
        const std::optional<u32> before = may_store_ ? read(address) : std::nullopt;
        if (!before) return false;
        const u32 after = stored(instruction.size, address, *before, now_.x[instruction.rs2]);
        if (!is_own(address)) return address < kOwnMemory && after == *before;
        if (stored_word(address) == nullptr) now_.stored.push_back({address & ~3U, 0});
        stored_word(address)->value = after;
        return true;
    }

    // False at an instruction that does more than compute or use that memory.
    bool step() {
        const u32* const word = processor_.code_at(now_.pc, 4);
        if (word == nullptr) return false;
        const Instruction instruction = processor_.core.chip.decoder.at(now_.pc, *word);
        const Op op = instruction.op;
        const u32 a = now_.x[instruction.rs1], b = now_.x[instruction.rs2],
                  address = a + instruction.immediate;
        u32 next = now_.pc + 4;
        if (is_arithmetic(op)) {
            now_.x[instruction.rd] = compute(op, a, b + instruction.immediate);
        } else if (is_branch(op)) {
            if (compute(op, a, b) != 0) next = now_.pc + instruction.immediate;
        } else if (op == Op::kJal || op == Op::kJalr) {
            now_.x[instruction.rd] = next;
            next = op == Op::kJal ? now_.pc + instruction.immediate : address & ~1U;
            if (next == processor_.returns_to) return false;
        } else if (op == Op::kLoad || op == Op::kStore) {
            if (!(op == Op::kLoad ? load(instruction, address) : store(instruction, address))) return false;
        } else if (op != Op::kFence) {
            return false;
        }
        now_.pc = next;
        return true;
    }

    const Processor& processor_;
    bool may_store_;
    std::optional<Word> supposed_;
    State now_;
    Loop loop_;
};

}  // namespace

const Loop::Poll* Loop::find(u32 address) const {
    for (const Poll& poll : polls) {
        if (poll.address == address) return &poll;
    }
    return nullptr;
}

const u32* shared_word(const Core& core, u32 address) {
    return address < core.l1.size() ? &core.l1.words()[address / 4] : core.plain_register(address);
}

std::optional<Loop> loop_of(const Processor& processor, bool may_store) {
    return Shadow(processor, may_store, std::nullopt).find_loop();
}

bool would_wait(const Processor& processor, u32 address, u32 value, bool may_store) {
    const std::optional<Loop> loop = Shadow(processor, may_store, Word{address, value}).find_loop();
    return loop && loop->find(address) != nullptr;
}

}  // namespace sim

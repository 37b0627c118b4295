#include "core/frontend.hpp"

#include "core/isa.hpp"

namespace sim {
namespace {

constexpr u32 kNopWord = u32{kNop} << 24;

enum MaskedLoop : u8 { kFlags = 1, kB, kA0, kSkipA = 7, kSkipB };
enum TwoLoops : u8 { kOuter, kInner, kStart, kEnd0, kEnd1, kLoop0, kLoop1, kLastOfAll, kLastOfRound };

bool is_nop(u32 word) { return word >> 24 == kNop; }

}  // namespace

void Frontend::Macro::start(const Pushed& instruction, const std::array<u32, 9>& words, u32 mask_high,
                            Arch arch) {
    const u32 word = instruction.word;
    *this = {.has_two_loops = bit(word, 23), .place = instruction.place, .config = words};
    const u32 loop_words = is_nop(config[kLoop1]) ? 1 : 2;
    if (has_two_loops && arch == Arch::kWormhole) {
        outer = field(config[kOuter], 0, 7);
        inner = field(config[kInner], 0, 7) * loop_words;
        if (outer == 1 && inner == 0 && is_nop(config[kStart])) outer += 128;  // a fault of the chip's
    } else if (has_two_loops) {
        // Blackhole's counts have ten bits, and the instruction may bring its own.
        outer = field(field(word, 10, 10) != 0 ? word >> 10 : config[kOuter], 0, 10);
        inner = field(field(word, 0, 10) != 0 ? word : config[kInner], 0, 10) * loop_words;
    } else {
        mask = mask_high << 16 | field(word, 0, 16);
        outer = field(word, 16, 7) + 1;
    }
    is_active = outer != 0 && steps() != 0;
}

u32 Frontend::Macro::steps() const {
    if (!has_two_loops) return 1 + (config[kFlags] & 1) + (bit(config[kFlags], 1) && !bit(mask, 0) ? 3 : 0);
    const u32 ends = is_nop(config[kEnd0]) ? 0 : is_nop(config[kEnd1]) ? 1 : 2;
    return (is_nop(config[kStart]) ? 0 : 1) + inner + ends;
}

u32 Frontend::Macro::word() const {
    if (!has_two_loops) {
        const bool is_b = bit(config[kFlags], 0) && step == steps() - 1;
        if (bit(mask, 0)) return config[is_b ? kSkipB : kSkipA];
        return config[is_b ? u32{kB} : kA0 + step];
    }
    const u32 starts = is_nop(config[kStart]) ? 0 : 1, index = step - starts;
    if (step < starts) return config[kStart];
    if (index >= inner) return config[kEnd0 + index - inner];
    if (index == inner - 1) return config[round == outer - 1 ? kLastOfAll : kLastOfRound];
    return config[index % 2 == 1 && !is_nop(config[kLoop1]) ? kLoop1 : kLoop0];
}

void Frontend::push(u32 word, Place place) {
    ++tracked_;
    macros_ += word >> 24 == kMop ? 1 : 0;
    pushed_.push({word, true, place});
    expand();
    if (!has_next_) advance();
}

void Frontend::pop() {
    tracked_ -= next_.is_last ? 1 : 0;
    advance();
}

void Frontend::expand() {
    while (!expanded_.full()) {
        if (macro_.is_active) {
            const u32 word = macro_.word();
            if (++macro_.step == macro_.steps()) {
                macro_.step = 0;
                macro_.mask >>= 1;
                macro_.is_active = ++macro_.round < macro_.outer;
            }
            macros_ -= macro_.is_active ? 0 : 1;
            expanded_.push({word, !macro_.is_active, macro_.place});
            continue;
        }
        if (pushed_.empty()) return;
        const Pushed instruction = pushed_.pop();
        if (instruction.word >> 24 == kMopConfig) {
            mask_high_ = field(instruction.word, 0, 16);
            --tracked_;
        } else if (instruction.word >> 24 != kMop) {
            expanded_.push(instruction);
        } else if (macro_.start(instruction, macro_config, mask_high_, arch); !macro_.is_active) {
            --tracked_;
            --macros_;
        }
    }
}

// REPLAY.md
void Frontend::advance() {
    if (to_play_ == 0) {
        has_next_ = !expanded_.empty();
        if (!has_next_) return;
        next_ = expanded_.pop();
        expand();
        const u32 word = next_.word;
        if (to_record_ != 0) {
            --to_record_;
            recorded_[replay_index_++ % recorded_.size()] = word;
            next_.word = runs_recorded_ ? word : kNopWord;
            return;
        }
        if (word >> 24 != kReplay) return;
        const u32 count = field(word, 4, 6) == 0 ? 64 : field(word, 4, 6);
        replay_index_ = field(word, 14, 5);
        if (bit(word, 0)) {
            to_record_ = count;
            runs_recorded_ = bit(word, 1);
            next_.word = kNopWord;
            return;
        }
        to_play_ = count;
        replay_ = next_;
    }
    --to_play_;
    next_ = {recorded_[replay_index_++ % recorded_.size()], replay_.is_last && to_play_ == 0, replay_.place};
}

}  // namespace sim

// A cycle of the vector unit. Each of five sub-units can start an instruction in it: the one that a thread
// issues, or one that SFPLOADMACRO has scheduled (SFPLOADMACRO.md).
#include "tensix/backend.hpp"
#include "tensix/vector/lanes.hpp"

namespace sim {
namespace vector {
namespace {

constexpr u32 kFirstTemplateRegister = 12;
constexpr u32 kDue = 0x01010101;  // the places, in `Macros::taken`, with no delay left

template <u32 kCapacity>
void commit(VectorState& state, Writes<kCapacity>& writes) {
    for (u32 index = 0; index < writes.count; ++index) {
        Words& held = state.registers[writes.targets[index]];
        const Words& values = writes.values[index];
        const Mask lanes = writes.lanes[index];
        if (lanes == kEveryLane) {
            held = values;
        } else {
            held = each_lane([&](u32 i) { return choose(all_if_in(lanes, i), values[i], held[i]); });
        }
    }
    writes.count = 0;
}

void start_cycle(VectorState& state) {
    state.writes.count = state.products[state.newer_products].count = 0;  // what a stop has left
    if (state.swap.enabled != 0) finish_swap(state);
}

// Where two results meet in a register, that of the later instruction stays.
void end_cycle(VectorState& state) {
    state.newer_products ^= 1;
    commit(state, state.products[state.newer_products]);
    commit(state, state.writes);
}

void run(Backend& backend, const Op& op) {
    const Instruction& instruction = instruction_of(op);
    if (!bit(instruction.modes, op.mode)) stop(Blame::kLimit, "%s with mode %u", instruction.name, op.mode);
    if (backend.is_wormhole() && !bit(instruction.wormhole_modes, op.mode)) {
        stop(Blame::kUndefined, "%s with mode %u, which only Blackhole has", instruction.name, op.mode);
    }
    if (instruction.function != nullptr) {
        instruction.function(backend.vector, op);
    } else if (op.opcode == kSfpstore) {
        store_to_dst(backend, op);
    } else if (op.opcode != kSfpnop) {
        load_from_dst(backend, op);
    }
}

// Whether an instruction with VD from 12 on is only noted for SFPLOADMACRO, and not carried out.
bool is_template(const VectorState& state, const Op& op) {
    if (op.vd < kFirstTemplateRegister || op.opcode == kSfpconfig || op.opcode == kSfpnop) return false;
    const Mask carried_out = state.lanes_with[kNoTemplateLoads];
    if (carried_out != 0 && carried_out != kEveryLane) {
        stop(Blame::kLimit, "%s with DISABLE_BACKDOOR_LOAD set in only some lanes", name_of(op));
    }
    return carried_out == 0;
}

// While a sub-unit that counts instructions has one waiting, all delays count instructions, not cycles.
bool counts_instructions(const Macros& macros) {
    for (u32 unit = 0; unit < kLoad; ++unit) {
        const bool has_waiting = field(macros.taken & ~kDue, unit * Macros::kDelays, Macros::kDelays) != 0;
        if (has_waiting && bit(macros.words[Macros::kMisc][0], 8 + unit)) return true;
    }
    return false;
}

// What one byte of a macro's sequence makes of its load.
Op from_template(const Macros& macros, Arch arch, u32 unit, u32 choices, const Op& load) {
    const u32 source = field(choices, 0, 3);
    if (source == 1) stop(Blame::kUndefined, "SFPLOADMACRO with the reserved instruction 1 in its sequence");
    const u32 nop = kSfpnop << 24;
    u32 word = source == 2 ? nop : source == 3 ? kSfpstore << 24 : macros.words[source - 4][0];
    if (!is_instruction(word, arch) || instruction_of(decode(word, arch)).unit != unit) word = nop;
    Op op = decode(word, arch);
    const bool is_staged = bit(choices, 6);
    if (unit == kStore) {
        if (word == nop)
            stop(Blame::kUndefined, "SFPLOADMACRO with another instruction in its store's place");
        if (!bit(choices, 7)) op.vd = load.vd;
        op.address = load.address;
    } else {
        (bit(choices, 7) ? op.vb : op.vc) = op.vd = load.vd;
    }
    op.target = is_staged ? kStaging : op.vd;
    return op;
}

void schedule(Backend& backend, u32 thread, const Op& load) {
    Macros& macros = backend.vector.macros;
    if (macros.lanes_differ) stop(Blame::kLimit, "SFPLOADMACRO with macros that differ between lanes");
    const u32 macro = field(load.word, 22, 2), misc = macros.words[Macros::kMisc][0];
    for (u32 unit = 0; unit < kLoad; ++unit) {
        const u32 choices = field(macros.words[Macros::kSequences + macro][0], 8 * unit, 8);
        const u32 delay = field(choices, 3, 3), place = 1U << (unit * Macros::kDelays + delay);
        if (field(choices, 0, 3) == 0) {
            if (delay != 0) macros.taken &= ~place;
            continue;
        }
        Op op = from_template(macros, backend.arch(), unit, choices, load);
        if (unit == kStore)
            op.mode = bit(misc, 4 + macro) ? load.mode : resolve_mode(backend, thread, misc & 15);
        macros.waiting[unit][(macros.head + delay) % Macros::kDelays] = op;
        macros.taken |= place;
    }
}

// Runs what is due beside the issued instruction, which is lost if its sub-unit is taken.
void run_with_scheduled(Backend& backend, const Op* issued, bool has_issued) {
    VectorState& state = backend.vector;
    Macros& macros = state.macros;
    std::array<const Op*, kLoad + 1> ops{};
    if (issued != nullptr) ops[instruction_of(*issued).unit] = issued;
    for (u32 unit = 0; unit < kLoad; ++unit) {
        if (bit(macros.taken, unit * Macros::kDelays)) ops[unit] = &macros.waiting[unit][macros.head];
    }
    macros.taken &= ~kDue;
    if (has_issued || !counts_instructions(macros)) {
        macros.taken >>= 1;
        macros.head = (macros.head + 1) % Macros::kDelays;
    }

    // A load comes before a store, and the sub-unit that changes the lanes' flags comes last.
    std::array<bool, kLoad + 1> has_written{};
    for (const SubUnit unit : {kLoad, kStore, kMad, kRound, kSimple}) {
        if (ops[unit] == nullptr) continue;
        const u32 before = state.writes.count;
        run(backend, *ops[unit]);
        has_written[unit] = state.writes.count != before;
    }
    if (has_written[kSimple] && has_written[kRound] &&
        (ops[kSimple]->target == kStaging) == (ops[kRound]->target == kStaging)) {
        stop(Blame::kUndefined, "%s and %s in one cycle, unless just one of them writes register 16",
             name_of(*ops[kSimple]), name_of(*ops[kRound]));
    }
}

// Nobody else sees the registers, so results that are under way wait until the unit is used again.
void catch_up(VectorState& state, Cycle now) {
    if (now != state.next_cycle) {
        start_cycle(state);
        end_cycle(state);
    }
    state.next_cycle = now + 1;
    state.held = 0;
}

}  // namespace
}  // namespace vector

using namespace vector;

bool vector_must_wait(const Backend& backend, u32 word, Cycle now) {
    const VectorState& state = backend.vector;
    return state.held != 0 && now == state.next_cycle &&
           (state.held & registers_needed(decode(word, state.arch))) != 0;
}

bool has_scheduled(const Backend& backend) {
    const Macros& macros = backend.vector.macros;
    return macros.taken != 0 && ((macros.taken & kDue) != 0 || !counts_instructions(macros));
}

bool vector_is_busy(const Backend& backend) { return backend.vector.macros.taken != 0; }

void execute_vector(Backend& backend, u32 thread, u32 word, Cycle now) {
    VectorState& state = backend.vector;
    Op op = decode(word, state.arch);
    const bool is_macro = op.opcode == kSfploadmacro;
    if (is_macro || op.opcode == kSfpload || op.opcode == kSfpstore) locate(backend, thread, op);
    if (is_macro) op.target = op.vd = (op.address & 1) << 2 | (op.vd & 3);
    const bool is_noted = is_template(state, op);

    catch_up(state, now);
    start_cycle(state);
    if (state.macros.taken != 0) {
        run_with_scheduled(backend, is_noted ? nullptr : &op, true);
    } else if (!is_noted) {
        run(backend, op);
    }
    end_cycle(state);

    if (is_macro) schedule(backend, thread, op);
    if (is_noted) {
        const Words words = each_lane([=](u32) { return word; });
        set_macro_word(state.macros, op.vd - kFirstTemplateRegister, words, kEveryLane);
    }
    state.held = registers_held(op, state.arch);
}

void idle_vector(Backend& backend, Cycle now) {
    catch_up(backend.vector, now);
    start_cycle(backend.vector);
    run_with_scheduled(backend, nullptr, false);
    end_cycle(backend.vector);
}

}  // namespace sim

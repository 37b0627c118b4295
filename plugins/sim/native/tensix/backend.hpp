// What the Tensix units compute. When they do so is the coprocessor's matter.
#pragma once

#include <array>

#include "tensix/bus.hpp"
#include "tensix/matrix/state.hpp"
#include "tensix/packer/state.hpp"
#include "tensix/registers.hpp"
#include "tensix/unpacker/state.hpp"
#include "tensix/vector/state.hpp"

namespace sim {

struct Backend {
    enum CounterSet : u8 { kUnpacker0, kUnpacker1, kPacker };

    explicit Backend(Arch arch) : config{arch}, vector(arch) {}

    Arch arch() const { return config.arch; }
    bool is_wormhole() const { return config.arch == Arch::kWormhole; }

    Bus* bus = nullptr;
    Config config;
    std::array<std::array<u32, 64>, kThreads> gprs{};
    std::array<std::array<AddressCounters, 3>, kThreads> adcs{};  // by thread and CounterSet
    std::array<RowCounters, kThreads> rwcs{};
    Dst dst;
    std::array<Source, 2> sources;  // SrcA and SrcB
    MatrixState matrix;
    std::array<UnpackerState, 2> unpackers;
    PackerState packer;
    VectorState vector;
};

// The matrix unit, with SETRWC, INCRWC, ZEROSRC, CLEARDVALID and SETDVALID. The banks it needs are its own.
void execute_matrix(Backend& backend, u32 thread, u32 word);
// Which of the thread's eight address modifiers a matrix or vector instruction names.
u32 address_modifier_of(const Backend& backend, u32 thread, u32 word);
void apply_address_modifier(Backend& backend, u32 thread, u32 word, bool steps_phase);

// UNPACR and UNPACR_NOP. One reads its configuration as it starts, and may then wait for its bank.
Unpack start_unpack(Backend& backend, u32 thread, u32 word);
bool has_bank(const Backend& backend, const Unpack& unpack);
void move_data(Backend& backend, const Unpack& unpack);
void finish_unpack(Backend& backend, const Unpack& unpack);  // hands the bank over, if it was told to

// PACR and its kin.
Packed execute_packer(Backend& backend, u32 thread, u32 word);

// In each cycle in which `has_scheduled` holds, exactly one of the last two is called.
bool vector_must_wait(const Backend& backend, u32 word, Cycle now);
bool has_scheduled(const Backend& backend);  // instructions that SFPLOADMACRO has put off
// Whether it has any such instruction, even one that waits for others to be issued. STALLWAIT waits on this.
bool vector_is_busy(const Backend& backend);
void execute_vector(Backend& backend, u32 thread, u32 word, Cycle now);
void idle_vector(Backend& backend, Cycle now);

void execute_config(Backend& backend, u32 thread, u32 word);
void execute_counters(Backend& backend, u32 thread, u32 word);  // SETADC and its kin
void execute_mover(Backend& backend, u32 thread, u32 word);
bool execute_scalar(Backend& backend, u32 thread, u32 word);  // false if it waits, and must be tried again

// A word of a bank, with all that writing it brings about.
void write_config(Backend& backend, u32 bank, u32 index, u32 value);

// What a RISC-V sees at 0xFFEF0000, and on Blackhole at 0xFFBD8000, by offset.
u32 load_config(const Backend& backend, u32 offset, u32 size);
void store_config(Backend& backend, u32 offset, u32 size, u32 value);
u32 load_dst(const Backend& backend, u32 thread, u32 offset, u32 size);
void store_dst(Backend& backend, u32 thread, u32 offset, u32 size, u32 value);

}  // namespace sim

// What a core tells of its kernels' deeds, each before it has its effect. An observer changes no cycle.
#pragma once

#include "riscv/calls.hpp"
#include "riscv/origins.hpp"

namespace sim {

struct Opcode;
struct Request;
struct Unpack;

struct Store {
    u32 address, size, value;
    Origin address_origin, value_origin;
};

class Observer {
public:
    virtual ~Observer() = default;

    // From the RISC-Vs. The loads return the origin of what they load.
    virtual Origin loads(Processor& processor, u32 address, u32 size, Origin origin) = 0;
    virtual void stores(Processor& processor, const Store& store) = 0;
    virtual Origin reads_table(Processor& processor, u32 offset) = 0;
    virtual void writes_table(Processor& processor, u32 offset, i32 step) = 0;
    virtual void ends(Processor& processor) = 0;

    // From the Tensix units, with the place at which the instruction was pushed.
    virtual void unit_touches(const Actor& actor, u32 address, u32 size, bool writes) = 0;
    virtual void unit_stores(const Actor& actor, u32 address, u32 value) = 0;

    // From the NoC. What is received, from this core or another, is a write or an atomic.
    virtual void issues(Request& request) = 0;
    virtual void receives(Request& request) = 0;
    virtual void is_answered(Request& request) = 0;

    // After each of the core's cycles in which anything happened, while `samples` is set.
    virtual void sample(Cycle now) = 0;
    bool samples = false;
};

// What a core tells of its compute kernel's use of the Tensix units.
class ComputeObserver {
public:
    virtual void configures(const Actor& actor, u32 address) = 0;  // by a RISC-V's store
    virtual void pushes(const Actor& actor, u32 word) = 0;
    virtual void issues(const Actor& actor, u32 word, const Opcode& opcode) = 0;
    virtual void unpacks(const Actor& actor, const Unpack& unpack) = 0;
    virtual void has_packed(const Actor& actor, u32 first_row) = 0;

protected:
    ~ComputeObserver() = default;
};

}  // namespace sim

// What the Tensix units reach of the core around them.
#pragma once

#include "base/bits.hpp"

namespace sim {

// Each call checks its bounds and stops the program past them, so a pointer is good for `size` bytes.
class Bus {
public:
    virtual const u8* read(u32 address, u32 size) = 0;
    virtual u8* write(u32 address, u32 size) = 0;
    virtual u32 load_register(u32 address) = 0;
    virtual void store_register(u32 address, u32 value) = 0;

protected:
    ~Bus() = default;
};

}  // namespace sim

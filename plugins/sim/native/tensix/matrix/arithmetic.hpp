// The work of MVMUL, ELWADD and their kin.
#pragma once

#include "tensix/matrix/instruction.hpp"

namespace sim::matrix {

struct Arithmetic {
    enum Kind : u8 { kDot, kMultiply, kAdd };

    Kind kind;
    const Source::Row* a;  // 16 rows for kDot, and otherwise one for each row of the block
    const Source::Row* b;
    const Block& block;
    Style style_a, style_b;
    u32 phase;
    bool flushes_b;
    bool adds_to_dst;
    bool is_wormhole;
    u32* random_rows;  // null, unless it rounds stochastically
};

void compute_floats(const Arithmetic& work);
void compute_integers(const Arithmetic& work);

}  // namespace sim::matrix

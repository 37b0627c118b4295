// The matrix unit's floating-point arithmetic has two steps (MatrixUnitArithmetic.md). Two lanes of eight
// multipliers each sum their products in fixed point. Then their sums are added to Dst.
#pragma once

#include "tensix/matrix/arithmetic.hpp"

namespace sim::matrix {

constexpr u32 kLanes = 2, kMultipliers = 8;

// What one lane gives a row of Dst: integers with ten bits after the point, and exponents with Dst's bias.
// An exponent below zero counts as it is, so a lane that underflows has a sum of zero.
struct alignas(64) Term {
    I32x16 sum, exponent;
};

// By row and lane. Element-wise instructions use one lane.
using Terms = std::array<std::array<Term, kLanes>, 8>;

// How many places the bits of a fidelity phase lie below those of the first.
constexpr i32 places_of_phase(u32 phase) { return (bit(phase, 0) ? 5 : 0) + (bit(phase, 1) ? 7 : 0); }

// x / 2^places, with ties upwards. x has at most 30 bits.
SIM_INLINE I32x16 shifted_and_rounded(I32x16 x, I32x16 places) {
    return (((x + x) >> smaller(places, I32x16{} + 31)) + 1) >> 1;
}

// False, with nothing done, for operands that the quick way cannot take.
bool sum_products_quickly(const Arithmetic& work, Terms* terms);
void accumulate(const Arithmetic& work, const Terms& terms);

}  // namespace sim::matrix

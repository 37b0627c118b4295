// GELU on the vector engine, exact to bf16 in about half the instructions of gelu_tile.
//
// With a = |x| and Q(a) the upper tail of the normal distribution, gelu(x) = max(x, 0) - a Q(a). The 32nd
// root of Q is so smooth that a polynomial of degree 5, squared five times, gives Q within 0.02% up to
// a = 5.5. That needs no exponential and no branch. Beyond it a Q(a) is under 1.1e-7, and stays there.
#pragma once

#include "api/compute/common_globals.h"
#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_macros.h"
#include "sfpi.h"
#endif

namespace cmm {

#ifdef TRISC_MATH
inline void load_gelu_coefficients() {
    sfpi::vConstFloatPrgm0 = 0.978566814f;
    sfpi::vConstFloatPrgm1 = -0.0243395334f;
    sfpi::vConstFloatPrgm2 = -0.0095366318f;
}

inline void gelu_of_face() {
    const sfpi::vFloat c3 = -0.000817241611f, c4 = 0.000227449346f, c5 = -1.08599396e-05f;
#pragma GCC unroll 8
    for (int rows = 0; rows < 8; ++rows) {
        const sfpi::vFloat x = sfpi::dst_reg[0];
        sfpi::vFloat a = sfpi::setsgn(x, 0);
        const sfpi::vFloat positive_part = 0.5f * (x + a);
        a = sfpi::min(a, 5.5f);
        sfpi::vFloat tail = ((c5 * a + c4) * a + c3) * a + sfpi::vConstFloatPrgm2;
        tail = (tail * a + sfpi::vConstFloatPrgm1) * a + sfpi::vConstFloatPrgm0;
#pragma GCC unroll 5
        for (int squaring = 0; squaring < 5; ++squaring) tail = tail * tail;
        sfpi::dst_reg[0] = positive_part - a * tail;
        sfpi::dst_reg++;
    }
}
#endif

inline void gelu_init() { MATH(ckernel::llk_math_eltwise_unary_sfpu_init<SfpuType::gelu>(load_gelu_coefficients)); }
inline void gelu_of_tile(uint32_t tile) {
    MATH(_llk_math_eltwise_unary_sfpu_params_(gelu_of_face, tile, VectorMode::RC));
}

}  // namespace cmm

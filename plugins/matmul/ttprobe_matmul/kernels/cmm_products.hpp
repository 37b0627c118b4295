// The products of one block: KB rows of WIDTH weight tiles, each row times one tile of activations.
//
// At HiFi2 a product is 32 MVMULs. matmul_block adds two instructions to each, which set the place in the
// destination registers and give the operands back, and a thread issues only one a cycle. On Blackhole the
// MVMULs here do both themselves.
#pragma once

#include "api/compute/matmul.h"
#include "cmm_plan.hpp"

#if defined(TRISC_MATH) && defined(ARCH_BLACKHOLE) && !defined(CMM_STOCK_MATH)
#define CMM_OWN_MATH
#endif

namespace cmm {

#ifdef CMM_OWN_MATH
// An MVMUL multiplies 8 rows of SrcB by a face of SrcA. After it, one of these steps says where to go on.
enum Step : uint32_t { NEXT_HALF, NEXT_COLUMN, NEXT_ROW, NEXT_DEPTH, NEXT_PHASE, NEXT_TILE, FIRST_TILE };
constexpr uint32_t MVMULS = 32;

constexpr Step step_after(uint32_t mvmul) { return static_cast<Step>(__builtin_ctz(mvmul + 1)); }

// In rows, of which a face has 16. The counters of the sources wrap at 64.
template <Step STEP, int SRC_A, int SRC_B, int DST, uint8_t PHASES = 0>
inline void define_step() {
    ckernel::addr_mod_t{
        .srca = {.incr = SRC_A & 63},
        .srcb = {.incr = SRC_B & 63},
        .dest = {.incr = DST & 1023},
        .fidelity = {.incr = PHASES}}
        .set(STEP);
}

template <uint32_t MVMUL = 0>
inline void all_but_the_last_mvmul() {
    if constexpr (MVMUL < MVMULS - 1) {
        TTI_MVMUL(p_setrwc::CLR_NONE, 0, step_after(MVMUL), 0);
        all_but_the_last_mvmul<MVMUL + 1>();
    }
}

inline void prepare_own_products() {
    constexpr uint8_t BACK_TO_PHASE_0 = 3;  // of four
    define_step<NEXT_HALF, 0, 8, 8>();
    define_step<NEXT_COLUMN, 16, -8, 8>();
    define_step<NEXT_ROW, -16, 24, 8>();
    define_step<NEXT_DEPTH, 16, -24, -56>();
    define_step<NEXT_PHASE, -48, -56, -56, 1>();
    define_step<NEXT_TILE, -48, -56, 8, BACK_TO_PHASE_0>();
    define_step<FIRST_TILE, -48, -56, 8 - 64 * int{WIDTH}, BACK_TO_PHASE_0>();
    load_replay_buf(0, MVMULS - 1, [] { all_but_the_last_mvmul(); });
    math::set_dst_write_addr<DstTileShape::Tile32x32, UnpackDestination::SrcRegs>(0);
}

inline void own_products() {
    for (uint32_t k = 0; k < KB; ++k) {
        for (uint32_t j = 0; j + 1 < WIDTH; ++j) {
            lltt::replay(0, MVMULS - 1);
            TTI_MVMUL(p_setrwc::CLR_A, 0, NEXT_TILE, 0);
        }
        lltt::replay(0, MVMULS - 1);
        TTI_MVMUL(p_setrwc::CLR_AB, 0, FIRST_TILE, 0);
    }
}

// A card's firmware sets this bit when the chip draws too much power, and matmul_block then slows down.
inline bool is_throttled() { return *reinterpret_cast<volatile tt_l1_ptr uint32_t*>(MEM_L1_ARC_FW_SCRATCH) & 1; }
#endif

// For one group.
class Products {
public:
    Products() { prepare_stock_products(); }

    void multiply(uint32_t block) {
#ifdef CMM_OWN_MATH
        if (const bool may_be_own = !is_throttled(); may_be_own != is_own_) {
            may_be_own ? prepare_own_products() : prepare_stock_products();
            is_own_ = may_be_own;
        }
        if (is_own_) return own_products();
#endif
        for (uint32_t k = 0; k < KB; ++k) {
            matmul_block(CB_ACTIVATIONS, CB_WEIGHTS, block * KB + k, k * WIDTH, 0, false, WIDTH, 1, KB);
        }
    }

private:
    static void prepare_stock_products() { matmul_block_init(CB_ACTIVATIONS, CB_WEIGHTS, false, WIDTH, 1, KB); }

    [[maybe_unused]] bool is_own_ = false;
};

}  // namespace cmm

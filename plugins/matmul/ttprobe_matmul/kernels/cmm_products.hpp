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

#ifdef TRISC_MATH
inline void go_to_first_tile() { math::set_dst_write_addr<DstTileShape::Tile32x32, UnpackDestination::SrcRegs>(0); }

// An address modifier that moves no counter. Wormhole's instructions can name only those that matmul_block uses.
#ifdef ARCH_BLACKHOLE
constexpr uint32_t STAY = ADDR_MOD_7;
#else
constexpr uint32_t STAY = ADDR_MOD_0;
#endif

// SrcA has zeros, and SrcB the bias. Each of its rows is added to two faces, the one above the other.
template <uint32_t HALF = 0>
inline void add_bias_rows() {
    if constexpr (HALF < 2 * WIDTH) {
        if constexpr (HALF % 8 == 0) {  // a new page
            TTI_STALLWAIT(p_stall::STALL_MATH, p_stall::SRCA_VLD);
            TTI_ZEROSRC(0, /*the matrix unit's bank*/ 1, 0, /*of SrcA*/ 1);
        }
        constexpr uint32_t TOP = HALF / 2 * 64 + HALF % 2 * 16, ADDS = 1;
        TTI_ELWADD(p_setrwc::CLR_NONE, ADDS, p_elwise::SRCB_BCAST_ROW, STAY, TOP);
        TTI_ELWADD(p_setrwc::CLR_NONE, ADDS, p_elwise::SRCB_BCAST_ROW, STAY, TOP + 8);
        TTI_ELWADD(p_setrwc::CLR_NONE, ADDS, p_elwise::SRCB_BCAST_ROW, STAY, TOP + 32);
        TTI_ELWADD(p_setrwc::CLR_NONE, ADDS, p_elwise::SRCB_BCAST_ROW, STAY, TOP + 40);
        TTI_INCRWC(0, 0, BIAS_ROW_STEP, 0);
        if constexpr (HALF % 8 == 7 || HALF == 2 * WIDTH - 1) {
            TTI_SETRWC(p_setrwc::CLR_AB, 0, 0, 0, 0, p_setrwc::SET_ABD_F);
        }
        add_bias_rows<HALF + 1>();
    }
}
#endif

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
    go_to_first_tile();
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

class Products {
public:
    Products() {
        prepare_stock_products();
        choose();
    }

    // For each group, once it has the destination registers.
    void begin() { MATH(go_to_first_tile()); }

    void multiply(uint32_t block) {
#ifdef CMM_OWN_MATH
        choose();
        if (is_own_) return own_products();
#endif
        for (uint32_t k = 0; k < KB; ++k) {
            matmul_block(CB_ACTIVATIONS, CB_WEIGHTS, block * KB + k, k * WIDTH, 0, false, WIDTH, 1, KB);
        }
    }

    // The bias has the activations' format, so the unpacker stays as it is. Its weight tile is cleared unused.
    void add_bias([[maybe_unused]] uint32_t step) {
        for (uint32_t page = 0; page < GROUP_BIAS_PAGES; ++page) {
            UNPACK(llk_unpack_AB_matmul(CB_BIAS, CB_WEIGHTS, step * GROUP_BIAS_PAGES + page, 0));
        }
#ifdef TRISC_MATH
        ckernel::addr_mod_t{}.set(STAY);
        if (!is_own_) {
            go_to_first_tile();
            TTI_SETRWC(p_setrwc::CLR_NONE, 0, 0, 0, 0, p_setrwc::SET_ABD_F);
        }
        add_bias_rows();
        if (!is_own_) prepare_stock_products();
#endif
    }

private:
    static void prepare_stock_products() { matmul_block_init(CB_ACTIVATIONS, CB_WEIGHTS, false, WIDTH, 1, KB); }

    void choose() {
#ifdef CMM_OWN_MATH
        if (const bool may_be_own = !is_throttled(); may_be_own != is_own_) {
            may_be_own ? prepare_own_products() : prepare_stock_products();
            is_own_ = may_be_own;
        }
#endif
    }

    [[maybe_unused]] bool is_own_ = false;
};

}  // namespace cmm

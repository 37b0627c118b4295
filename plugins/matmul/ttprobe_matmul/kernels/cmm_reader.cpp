// On NoC 0: fills the ring of weights on a column's sender, and shares out the activations.
#include "cmm_relay.hpp"
#include "cmm_sharing.hpp"

using namespace cmm;

template <typename Chores>
inline void fill_ring(const Chores& meanwhile) {
    if constexpr (LAYOUT != RELAYED) {
        read_blocks(meanwhile);
    } else if (of_column(own_n(), SOURCES) == 0) {
        read_and_relay_blocks(meanwhile);
    } else {
        gather_blocks(meanwhile);
    }
    noc_async_read_set_trid(0);
}

[[gnu::flatten]] void kernel_main() {
    if constexpr (HAS_OWN_SENDERS) {
        if (reads_weights()) {
            fill_ring([] {});
        } else if (first_own_tile() == 0) {
            send_row();
        } else {
            for (ActivationRow row; !row.done();) row.hand_on();
        }
    } else {
        ActivationSharing sharing;
        if (reads_weights()) {
            fill_ring([&] { sharing.step(); });
            while (!sharing.done()) sharing.step();
        } else {
            for (ActivationRow row; !sharing.done() || !row.done(); row.hand_on()) sharing.step();
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}

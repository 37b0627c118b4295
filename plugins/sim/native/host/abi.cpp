// What the library exports: the calls by which ttnn drives a simulator (ttsim's docs/libttsim_api.md), and
// those by which ttprobe_sim/library.py asks for times and findings.
#include <pthread.h>

#include <cstdlib>

#include "host/session.hpp"

namespace sim {
namespace {

// The ABI has no handle, so the process has one session.
Session* session = nullptr;
HostMemory host_memory;
pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;  // ttnn's watcher and print server are threads

template <class Work>
void in_session(const Work& work) {
    pthread_mutex_lock(&turn);
    if (session != nullptr) {
        if (const Stop* stop = guarded([&] { work(*session); })) session->give_up(stop);
    }
    pthread_mutex_unlock(&turn);
}

void replace_session(Session* next) {
    pthread_mutex_lock(&turn);
    delete std::exchange(session, next);
    pthread_mutex_unlock(&turn);
}

}  // namespace

#define EXPORTED extern "C" [[gnu::visibility("default")]]

EXPORTED void libttsim_init() { replace_session(new Session(host_memory)); }

EXPORTED void libttsim_exit() { replace_session(nullptr); }

EXPORTED void libttsim_set_pci_dma_mem_callbacks(decltype(HostMemory::read) read,
                                                 decltype(HostMemory::write) write) {
    host_memory = {read, write};
}

EXPORTED u32 libttsim_pci_config_rd32(u32 device, u32 offset) {
    u32 value = ~0U;  // no such device
    if (device == 0) in_session([&](Session& own) { value = own.windows.read_config(offset); });
    return value;
}

EXPORTED void libttsim_pci_mem_rd_bytes(u64 address, u8* to, u32 size) {
    in_session([&](Session& own) {
        const std::optional<u32> word = size == 4 ? own.windows.own_register(address) : std::nullopt;
        word ? store(to, *word) : own.read(own.windows.target(address), to, size);
    });
}

EXPORTED void libttsim_pci_mem_wr_bytes(u64 address, const u8* from, u32 size) {
    in_session([&](Session& own) {
        if (!own.windows.configure(address, from, size)) own.write(own.windows.target(address), from, size);
    });
}

EXPORTED void libttsim_tile_rd_bytes(u32 x, u32 y, u64 address, u8* to, u32 size) {
    in_session([&](Session& own) { own.read({{}, {x, y}, 0, false, address}, to, size); });
}

EXPORTED void libttsim_tile_wr_bytes(u32 x, u32 y, u64 address, const u8* from, u32 size) {
    in_session([&](Session& own) { own.write({{}, {x, y}, 0, false, address}, from, size); });
}

// The host asks for one cycle whenever it waits, and gets as many as it is waiting for.
EXPORTED void libttsim_clock(u32 /*cycles*/) {
    in_session([](Session& own) { own.clock(); });
}

EXPORTED void ttprobe_set_l1_base(u32 address) {
    in_session([&](Session& own) { own.orders.l1_base = address; });
}

// The launches from now on are checked by the last of these orders, after each earlier one has served one.
EXPORTED void ttprobe_check(const CheckOrder* orders, u32 count) {
    in_session([&](Session& own) {
        own.orders.check = count != 0 ? std::optional(orders[count - 1]) : std::nullopt;
        own.next_checks.assign(orders, orders + count);
    });
}

EXPORTED void ttprobe_give_arguments(const GivenArguments* given, u32 count) {
    in_session([&](Session& own) { own.orders.arguments.assign(given, given + count); });
}

EXPORTED void ttprobe_run_back_to_back(bool is_on) {
    in_session([&](Session& own) { own.run_back_to_back(is_on); });
}

EXPORTED u64 ttprobe_ring_pages(bool of_go_signals) {
    u64 pages = 0;
    in_session([&](Session& own) { pages = own.dispatcher.pages()[of_go_signals ? 1 : 0]; });
    return pages;
}

EXPORTED void ttprobe_profile(bool is_on) {
    in_session([&](Session& own) {
        own.orders.profiles = is_on;
        own.timeline = std::vector<i32>();
    });
}

// What these three return is good until the next call.
EXPORTED const char* ttprobe_take_launches() {
    const char* json = "[]";
    in_session([&](Session& own) { json = own.take_launches(); });
    return json;
}

EXPORTED const char* ttprobe_accesses_by_core(u32 launch, u32 group) {
    const char* json = "[]";
    in_session([&](Session& own) { json = own.accesses_by_core(launch, group); });
    return json;
}

EXPORTED const i32* ttprobe_timeline(u64* words) {
    const i32* first = nullptr;
    in_session([&](Session& own) {
        first = own.timeline.data();
        *words = own.timeline.size();
    });
    return first;
}

}  // namespace sim

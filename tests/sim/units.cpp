// The Tensix units alone, with a flat L1 and no front end, for units.py.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "base/simd.hpp"
#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

constexpr u32 kL1Size = 1536 << 10, kRegisters = 0xFFB00000, kConfig = 0xFFEF0000, kDst = 0xFFBD8000;

struct Access {
    u32 is_write, address, size;
};

// What `execute` tells, besides a stop.
struct Report {
    u32 waits = 0;  // the last instruction could not go on
    u32 bytes_packed = 0, read_32_bits = 0, accumulated = 0;
    u32 bytes_unpacked = 0, value_bits = 0, throttle = 0;
    u32 loaded = 0, accesses = 0, vector_is_busy = 0;
};

struct Rig final : Bus {
    explicit Rig(Arch arch) : backend(arch) {}

    Backend backend;
    Cycle now = 0;
    Report report;
    // These start as the zeros of `calloc`, so that a test pays only for what it touches.
    std::array<u8, kL1Size> l1;
    std::array<u32, 1 << 18> registers;
    std::array<Access, 4096> accesses;

    u8* reach(bool is_write, u32 address, u32 size) {
        if (address > kL1Size || size > kL1Size - address)
            stop(Blame::kProgram, "it went past the end of L1");
        if (report.accesses < accesses.size()) accesses[report.accesses++] = {is_write, address, size};
        return l1.data() + address;
    }

    const u8* read(u32 address, u32 size) override { return reach(false, address, size); }
    u8* write(u32 address, u32 size) override { return reach(true, address, size); }
    u32& register_at(u32 address) { return registers[(address - kRegisters) / 4 % registers.size()]; }
    u32 load_register(u32 address) override { return register_at(address); }
    void store_register(u32 address, u32 value) override { register_at(address) = value; }

    void idle() {
        if (has_scheduled(backend)) idle_vector(backend, now);
        ++now;
    }

    void unpack(u32 thread, u32 word) {
        const Unpack unpack = start_unpack(backend, thread, word);
        report.bytes_unpacked = unpack.bytes;
        report.value_bits = unpack.value_bits;
        report.throttle = unpack.throttle;
        report.waits = !has_bank(backend, unpack);
        if (report.waits) return;
        move_data(backend, unpack);
        finish_unpack(backend, unpack);
    }

    void pack(u32 thread, u32 word) {
        const Packed packed = execute_packer(backend, thread, word);
        report.bytes_packed = packed.bytes_written;
        report.read_32_bits = packed.read_32_bits;
        report.accumulated = packed.accumulated;
    }

    void execute(u32 thread, u32 word) {
        const u32 opcode = word >> 24;
        report.waits = false;
        if (opcode >= 0x70 && opcode < 0xA0) {
            while (vector_must_wait(backend, word, now)) idle();
            execute_vector(backend, thread, word, now++);
            return;
        }
        idle();
        if (opcode == 0x02) return;
        if (opcode < 0x40 || opcode == 0x57) return execute_matrix(backend, thread, word);
        if (opcode == 0x40) return execute_mover(backend, thread, word);
        if (opcode == 0x41 || opcode == 0x4A || opcode == 0x4B) return pack(thread, word);
        if (opcode == 0x42 || opcode == 0x43) return unpack(thread, word);
        if (opcode >= 0xB0) return execute_config(backend, thread, word);
        if ((opcode >= 0x50 && opcode <= 0x56) || opcode == 0x5E || opcode == 0x60) {
            return execute_counters(backend, thread, word);
        }
        report.waits = !execute_scalar(backend, thread, word);
    }

    // Lets the vector unit finish what it can by itself.
    void settle() {
        while (has_scheduled(backend)) idle();
        idle_vector(backend, now);
        report.vector_is_busy = vector_is_busy(backend);
    }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* rig_new(bool is_wormhole) {
    void* memory = std::calloc(1, sizeof(Rig) + alignof(Rig));
    const std::size_t skipped = alignof(Rig) - reinterpret_cast<std::uintptr_t>(memory) % alignof(Rig);
    u8* start = static_cast<u8*>(memory) + skipped;
    store(start - sizeof skipped, skipped);
    Rig* rig = new (start) Rig(is_wormhole ? Arch::kWormhole : Arch::kBlackhole);
    rig->backend.bus = rig;
    return rig;
}

void rig_delete(void* rig) {
    u8* const start = static_cast<u8*>(rig);
    std::free(start - load<std::size_t>(start - sizeof(std::size_t)));
}

// Where a part of the state lies. `index` chooses a bank (SrcA's two, then SrcB's), a Src or an unpacker.
void* rig_view(void* pointer, const char* name, u32 index) {
    Rig& rig = *static_cast<Rig*>(pointer);
    Backend& backend = rig.backend;
    Source::Bank& bank = backend.sources[index / 2 % 2].banks[index % 2];
    const struct {
        const char* name;
        void* address;
    } views[] = {
        {"simd", const_cast<Simd*>(&kSimd)},
        {"l1", &rig.l1},
        {"registers", &rig.registers},
        {"accesses", &rig.accesses},
        {"report", &rig.report},
        {"now", &rig.now},
        {"config", &backend.config.banks},
        {"thread_config", &backend.config.threads},
        {"gprs", &backend.gprs},
        {"adcs", &backend.adcs},
        {"rwcs", &backend.rwcs},
        {"dst", &backend.dst.bits},
        {"dst_is_valid", &backend.dst.is_valid},
        {"src", &bank.rows},
        {"src_is_valid", &bank.is_valid},
        {"src_format", &bank.format},
        {"src_banks", &backend.sources[index % 2].unpacker_bank},
        {"first_rows", &backend.unpackers[index % 2].first_rows},
        {"lregs", &backend.vector.registers},
    };
    for (const auto& view : views) {
        if (std::strcmp(view.name, name) == 0) return view.address;
    }
    return nullptr;
}

const Stop* rig_run(void* pointer, u32 thread, const u32* words, u32 count) {
    Rig& rig = *static_cast<Rig*>(pointer);
    ++rig.backend.config.revision;  // a test may have written through a view
    return guarded([&] {
        for (u32 i = 0; i < count; ++i) rig.execute(thread, words[i]);
        rig.settle();
    });
}

// A RISC-V's load or store.
const Stop* rig_access(void* pointer, u32 thread, u32 address, u32 size, bool stores, u32 value) {
    Rig& rig = *static_cast<Rig*>(pointer);
    return guarded([&] {
        Backend& backend = rig.backend;
        if (address >= kConfig) {
            if (stores) return store_config(backend, address - kConfig, size, value);
            rig.report.loaded = load_config(backend, address - kConfig, size);
        } else {
            if (stores) return store_dst(backend, thread, address - kDst, size, value);
            rig.report.loaded = load_dst(backend, thread, address - kDst, size);
        }
    });
}
}
#pragma GCC visibility pop

}  // namespace sim

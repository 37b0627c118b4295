// Finds the ELF file of the code that a RISC-V runs, among those that ttnn's inspector has logged.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "base/text.hpp"
#include "riscv/processor.hpp"

namespace sim {

struct Kernel {
    Text elf;
    u32 address = 0;  // of its code, in the file
    std::vector<u8> code;
    // In the RISC-V's own memory: its table of circular buffers, and the address of the semaphores.
    u32 table = 0, table_bytes = 0, semaphores = 0;
    std::array<u32, 2>
        arguments{};  // likewise, the addresses of its own runtime arguments and of the common ones
    std::array<u32, 2> answers_due{};  // and its counts of the atomics and the writes to be answered, by NoC
};

class Kernels {
public:
    explicit Kernels(Text log) : log_(std::move(log)) {}

    void catch_up();
    const Kernel* find(const Processor& processor);

private:
    struct Folder {
        Text path;
        std::array<bool, kProcessors> is_looked_at{};
        std::array<Kernel, kProcessors> kernels;
    };

    void add(const char* path);
    static void load(Folder& folder, Role role);

    Text log_;
    long bytes_read_ = 0;
    std::deque<Folder> folders_;
    std::vector<Folder*> by_age_;  // the latest last
};

}  // namespace sim

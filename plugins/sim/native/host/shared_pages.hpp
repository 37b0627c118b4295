// The guards write the same poison to all of each core's L1. Idle cores share those pages, and so cost no
// memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <vector>

#include "base/zeroed.hpp"

namespace sim {

class SharedPages {
public:
    SharedPages() = default;
    SharedPages(const SharedPages&) = delete;
    SharedPages& operator=(const SharedPages&) = delete;
    ~SharedPages() {
        for (const Image& image : images_) close(image.file);
    }

    // Returns whether it has written them. It does once it sees a long write for the second time.
    bool write(Zeroed& memory, u64 address, const u8* from, u32 size) {
        if (size < kLeastBytes || !memory.holds(address, size)) return false;
        const u64 page = sysconf(_SC_PAGESIZE);
        u8* const to = memory.bytes() + address;
        const u64 head = -reinterpret_cast<uintptr_t>(to) % page, body = (size - head) / page * page;
        const int file = file_of(from + head, body);
        if (file < 0 ||
            mmap(to + head, body, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
            return false;
        std::memcpy(to, from, head);
        std::memcpy(to + head + body, from + head + body, size - head - body);
        return true;
    }

private:
    static constexpr u32 kLeastBytes = 128 << 10, kMostImages = 4;
    struct Image {
        std::vector<u8> bytes;
        int file = -1;
    };

    int file_of(const u8* from, u64 size) {
        for (Image& image : images_) {
            if (image.bytes.size() != size || std::memcmp(image.bytes.data(), from, size) != 0) continue;
            if (image.file >= 0) return image.file;
            const int file = memfd_create("L1", MFD_CLOEXEC);
            if (file >= 0 && ::write(file, from, size) == ssize_t(size)) return image.file = file;
            close(file);
            return -1;
        }
        if (images_.size() == kMostImages) {
            close(images_.front().file);
            images_.pop_front();
        }
        images_.push_back({{from, from + size}});
        return -1;
    }

    std::deque<Image> images_;
};

}  // namespace sim

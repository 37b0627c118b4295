// The little of the C++ library that its containers need, so that the simulator links to libc alone.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/stop.hpp"

#ifdef _LIBCPP_VERSION

void* operator new(std::size_t size, std::align_val_t alignment) {
    void* memory = nullptr;
    if (posix_memalign(&memory, std::max(std::size_t(alignment), sizeof(void*)), size + 1) != 0) {
        sim::stop(sim::Blame::kSimulator, "the host has no more memory");
    }
    return memory;
}

void* operator new(std::size_t size) {
    return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

// With no libc to link against, this name would get glibc's oldest version, which uses no wide vectors.
extern "C" void* copy_quickly(void* to, const void* from, std::size_t size) asm("memcpy");
[[clang::no_builtin]] void* copy_quickly(void* to, const void* from, std::size_t size) {
    return memmove(to, from, size);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the ABI's own name for it
extern "C" void __cxa_pure_virtual() {
    sim::stop(sim::Blame::kSimulator, "a pure virtual function was called");
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the library's own name for it
void std::__libcpp_verbose_abort(const char* format, ...) noexcept {
    sim::stop(sim::Blame::kSimulator, "%s", format);
}

#endif

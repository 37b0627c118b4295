#include "base/stop.hpp"

#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace sim {
namespace {

// Exceptions would need the C++ library, which takes a minute to build on a new machine.
thread_local std::jmp_buf* guard = nullptr;
thread_local Stop last;

}  // namespace

void stop(Blame blame, const char* format, ...) {
    last.blame = blame;
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(last.text.data(), last.text.size(), format, arguments);
    va_end(arguments);
    if (guard == nullptr) {
        std::fprintf(stderr, "The simulator stopped: %s\n", last.text.data());
        std::abort();
    }
    std::longjmp(*guard, 1);
}

const Stop* run_guarded(void (*work)(void*), void* argument) {
    std::jmp_buf here;
    std::jmp_buf* const outer = guard;
    if (setjmp(here) != 0) {
        guard = outer;
        return &last;
    }
    guard = &here;
    work(argument);
    guard = outer;
    return nullptr;
}

}  // namespace sim

#include "base/simd.hpp"

#include <algorithm>
#include <cstdlib>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace sim {
namespace {

#ifdef __x86_64__
bool has_all(u32 flags, u32 wanted) { return (flags & wanted) == wanted; }

// Not `__builtin_cpu_supports`, which needs the compiler's runtime library.
Simd best_of_host() {
    constexpr u32 kYmmState = 0x06, kZmmState = 0xE6;
    u32 a = 0, b = 0, c = 0, d = 0, saved_by_system = 0;
    if (__get_cpuid(1, &a, &b, &c, &d) == 0 || !has_all(c, bit_OSXSAVE | bit_FMA)) return Simd::kPortable;
    asm volatile("xgetbv" : "=a"(saved_by_system), "=d"(d) : "c"(0));
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) == 0) return Simd::kPortable;
    if (!has_all(saved_by_system, kYmmState) || !has_all(b, bit_AVX2 | bit_BMI2)) return Simd::kPortable;
    const bool has_avx512 = has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return has_avx512 && has_all(saved_by_system, kZmmState) ? Simd::kAvx512 : Simd::kAvx2;
}
#else
Simd best_of_host() { return Simd::kPortable; }
#endif

Simd choose() noexcept {
    const char* asked = std::getenv("TTPROBE_SIM_SIMD");
    if (asked == nullptr || *asked == '\0' || std::strcmp(asked, "avx512") == 0) return best_of_host();
    if (std::strcmp(asked, "avx2") == 0) return std::min(Simd::kAvx2, best_of_host());
    return std::strcmp(asked, "portable") == 0 ? Simd::kPortable : Simd::kMisspelt;
}

}  // namespace

const Simd kSimd = choose();

}  // namespace sim

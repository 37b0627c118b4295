// Sixteen values at a time, with the best vector instructions that the host has.
#pragma once

#include "base/bits.hpp"
#include "base/stop.hpp"

// Whatever takes or returns these vectors is inlined, so no call depends on how they are passed.
#pragma GCC diagnostic ignored "-Wpsabi"
#define SIM_INLINE [[gnu::always_inline]] inline

namespace sim {

using U8x16 [[gnu::vector_size(16)]] = u8;
using U16x16 [[gnu::vector_size(32)]] = u16;
using U16x32 [[gnu::vector_size(64)]] = u16;
using I16x32 [[gnu::vector_size(64)]] = i16;
using U32x16 [[gnu::vector_size(64)]] = u32;
using I32x16 [[gnu::vector_size(64)]] = i32;
using F32x16 [[gnu::vector_size(64)]] = float;

constexpr U32x16 kLaneNumbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

template <class Vector>
SIM_INLINE Vector load_vector(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}

template <class Vector>
SIM_INLINE void store_vector(void* to, Vector vector) {
    std::memcpy(to, &vector, sizeof vector);
}

// Value by value. A plain cast between vectors keeps the bits.
template <class To, class From>
SIM_INLINE To converted(From vector) {
    return __builtin_convertvector(vector, To);
}

template <class Vector>
SIM_INLINE Vector larger(Vector x, Vector y) {
    return x > y ? x : y;
}

template <class Vector>
SIM_INLINE Vector smaller(Vector x, Vector y) {
    return x < y ? x : y;
}

// Of the results of a comparison.
SIM_INLINE bool any(I32x16 flags) {
    const auto bytes = converted<U8x16>(flags);
    u64 halves[2];
    std::memcpy(halves, &bytes, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

enum class Simd : u8 { kPortable, kAvx2, kAvx512, kMisspelt };

// The host's best, or TTPROBE_SIM_SIMD if that asks for less.
extern const Simd kSimd;

#ifdef __x86_64__
template <auto kKernel, class... Arguments>
[[gnu::target("avx2,fma,bmi2")]] auto with_avx2(const Arguments&... arguments) {
    return kKernel(arguments...);
}

template <auto kKernel, class... Arguments>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi2")]] auto with_avx512(
    const Arguments&... arguments) {
    return kKernel(arguments...);
}
#endif

template <auto kKernel, class... Arguments>
[[gnu::noinline]] auto with_any_cpu(const Arguments&... arguments) {
    if (kSimd == Simd::kMisspelt) stop(Blame::kSimulator, "TTPROBE_SIM_SIMD is not portable, avx2 or avx512");
    return kKernel(arguments...);
}

// Calls a SIM_INLINE function, which is compiled once for each kind of host. It writes through pointers.
template <auto kKernel, class... Arguments>
auto vectorised(const Arguments&... arguments) {
#ifdef __x86_64__
    if (kSimd == Simd::kAvx512) return with_avx512<kKernel>(arguments...);
    if (kSimd == Simd::kAvx2) return with_avx2<kKernel>(arguments...);
#endif
    return with_any_cpu<kKernel>(arguments...);
}

}  // namespace sim

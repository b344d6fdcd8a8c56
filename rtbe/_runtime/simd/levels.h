/* Compiles the file named by LOOPS once for each instruction set.
 *
 * That file sees VECTOR_BYTES (0 for plain scalar loops), REGISTERS, and AT_LEVEL(name), which
 * makes a name unique to the level. Afterwards PICK(name, level) is the address of that level's
 * copy. With RTBE_EMULATE_AVX512 the 64-byte loops are built from AVX2 instructions, so that
 * their logic can be tested on a CPU without AVX-512. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "cpu.h"

#if defined(RTBE_X86)
#include <immintrin.h>
#elif defined(RTBE_NEON)
#include <arm_neon.h>
#endif

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define AT_LEVEL(name) JOIN(name, LEVEL)
#define PRAGMA(text) _Pragma(#text)

#if defined(__clang__)
#define BEGIN_TARGET(set) PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#define UNROLL PRAGMA(clang loop unroll(full)) /* a plain `unroll` acts before inlining has made the count known */
#define INLINE static inline __attribute__((always_inline, unused))
#elif defined(__GNUC__)
#define BEGIN_TARGET(set) PRAGMA(GCC push_options) PRAGMA(GCC target(set))
#define END_TARGET PRAGMA(GCC pop_options)
#define UNROLL PRAGMA(GCC unroll 16)
#define INLINE static inline __attribute__((always_inline, unused))
#else
#define UNROLL
#define INLINE static inline
#endif

#define LEVEL portable
#define VECTOR_BYTES 0
#define REGISTERS 16
#include LOOPS
#undef LEVEL
#undef VECTOR_BYTES

#if defined(RTBE_NEON)
#undef REGISTERS
#define REGISTERS 32
#endif

#if defined(RTBE_X86) || defined(RTBE_NEON)
#define LEVEL baseline
#define VECTOR_BYTES 16
#include LOOPS
#undef LEVEL
#undef VECTOR_BYTES
#endif

#if defined(RTBE_X86)
#define LEVEL avx2
#define VECTOR_BYTES 32
BEGIN_TARGET("avx2,fma")
#include LOOPS
END_TARGET
#undef LEVEL
#undef VECTOR_BYTES
#undef REGISTERS

#define LEVEL avx512
#define VECTOR_BYTES 64
#define REGISTERS 32
#ifdef RTBE_EMULATE_AVX512
BEGIN_TARGET("avx2,fma")
#else
BEGIN_TARGET("avx512f,avx512dq,avx512vl,avx2,fma")
#endif
#include LOOPS
END_TARGET

#define PICK(name, level)                            \
    ((level) == LEVEL_AVX512     ? &name##_avx512    \
     : (level) == LEVEL_AVX2     ? &name##_avx2      \
     : (level) == LEVEL_BASELINE ? &name##_baseline  \
                                 : &name##_portable)
#elif defined(RTBE_NEON)
#define PICK(name, level) ((level) == LEVEL_BASELINE ? &name##_baseline : &name##_portable)
#else
#define PICK(name, level) (&name##_portable)
#endif

/* The instruction-set levels, and the best one that this CPU runs. */
#ifndef RTBE_CPU_H
#define RTBE_CPU_H

enum { LEVEL_PORTABLE, LEVEL_BASELINE, LEVEL_AVX2, LEVEL_AVX512 };

#if defined(__GNUC__) && defined(__x86_64__)
#define RTBE_X86 1
#elif defined(__GNUC__) && defined(__aarch64__)
#define RTBE_NEON 1
#endif

#ifdef RTBE_NEON
#define BASELINE_NAME "neon"
#else
#define BASELINE_NAME "baseline"
#endif

static inline int best_level(void) {
#if defined(RTBE_X86)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return LEVEL_BASELINE;
#ifdef RTBE_EMULATE_AVX512
    return LEVEL_AVX512;
#else
    /* All that levels.h names. GCC uses VL for scalars in the upper registers even when it is not named. */
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq")) return LEVEL_AVX2;
    return __builtin_cpu_supports("avx512vl") ? LEVEL_AVX512 : LEVEL_AVX2;
#endif
#elif defined(RTBE_NEON)
    return LEVEL_BASELINE;
#else
    return LEVEL_PORTABLE;
#endif
}

#endif

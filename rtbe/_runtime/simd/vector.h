/* The vocabulary of the vector loops, for one level (see levels.h) and one precision.
 *
 * Define REAL_BITS as 32 or 64, and VARIANT as any word, before each inclusion. `vec` holds LANES
 * values of `real` and takes the arithmetic operators; at the portable level it is one value.
 * NAME(x) makes a name unique to the level and variant. No load or store needs alignment. */
#undef real
#undef real_bits
#undef LANES
#undef X86
#undef NEON

#if REAL_BITS == 64
#define real double
#define real_bits uint64_t
#define X86(operation) operation##_pd
#define NEON(operation) operation##_f64
#else
#define real float
#define real_bits uint32_t
#define X86(operation) operation##_ps
#define NEON(operation) operation##_f32
#endif

#ifndef NAME
#define NAME(name) AT_LEVEL(JOIN(name, VARIANT))
#define vec NAME(vec)
#define ivec NAME(ivec)
#define vload NAME(vload)
#define vstore NAME(vstore)
#define vsplat NAME(vsplat)
#define vbits NAME(vbits)
#define vfrom_bits NAME(vfrom_bits)
#define vif_greater NAME(vif_greater)
#define vmax NAME(vmax)
#define vmin NAME(vmin)
#define vsum NAME(vsum)
#define vsums NAME(vsums)
#define vleast NAME(vleast)
#define vcount_greater NAME(vcount_greater)
#define vtranspose NAME(vtranspose)
#define vunzip NAME(vunzip)
#define vexp NAME(vexp)
#define vexp_each NAME(vexp_each)
#endif

#if VECTOR_BYTES
#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits ivec __attribute__((vector_size(VECTOR_BYTES)));
#else
#define LANES 1
typedef real vec;
typedef real_bits ivec;
#endif

INLINE vec vload(const real *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void vstore(real *to, vec value) { memcpy(to, &value, sizeof value); }

INLINE vec vsplat(real value) {
    const vec zero = {0};
    return value - zero; /* unlike an addition, the compiler may drop this */
}

INLINE ivec vbits(vec value) {
    ivec bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE vec vfrom_bits(ivec bits) {
    vec value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* a > b ? yes : no, in each lane. */
INLINE vec vif_greater(vec a, vec b, vec yes, vec no) {
#if VECTOR_BYTES
    const ivec greater = (ivec)(a > b);
    return vfrom_bits((greater & vbits(yes)) | (~greater & vbits(no)));
#else
    return a > b ? yes : no;
#endif
}

/* Both give b where a is NaN. */
INLINE vec vmax(vec a, vec b) {
#if defined(RTBE_X86) && VECTOR_BYTES == 64 && !defined(RTBE_EMULATE_AVX512)
    return X86(_mm512_max)(a, b);
#elif defined(RTBE_X86) && VECTOR_BYTES == 32
    return X86(_mm256_max)(a, b);
#elif defined(RTBE_X86) && VECTOR_BYTES == 16
    return X86(_mm_max)(a, b);
#elif defined(RTBE_NEON) && VECTOR_BYTES == 16
    return NEON(vmaxnmq)(a, b);
#else
    return vif_greater(a, b, a, b);
#endif
}

INLINE vec vmin(vec a, vec b) {
#if defined(RTBE_X86) && VECTOR_BYTES == 64 && !defined(RTBE_EMULATE_AVX512)
    return X86(_mm512_min)(a, b);
#elif defined(RTBE_X86) && VECTOR_BYTES == 32
    return X86(_mm256_min)(a, b);
#elif defined(RTBE_X86) && VECTOR_BYTES == 16
    return X86(_mm_min)(a, b);
#elif defined(RTBE_NEON) && VECTOR_BYTES == 16
    return NEON(vminnmq)(a, b);
#else
    return vif_greater(b, a, a, b);
#endif
}

INLINE real vsum(vec value) {
#if VECTOR_BYTES
    typedef real quarter __attribute__((vector_size(16)));
    union { vec whole; quarter parts[VECTOR_BYTES / 16]; } split = {value};
    quarter total = split.parts[0];
    UNROLL for (int part = 1; part < VECTOR_BYTES / 16; part++) total += split.parts[part];
#if REAL_BITS == 64
    return total[0] + total[1];
#else
    return (total[0] + total[2]) + (total[1] + total[3]);
#endif
#else
    return value;
#endif
}

/* The even lanes of a and then of b; or with `odd`, which is a constant, the odd ones. */
INLINE vec vunzip(vec a, vec b, const int odd) {
#if LANES == 1
    return odd ? b : a;
#else
#define LANES_2(first) first, first + 2
#define LANES_4(first) LANES_2(first), LANES_2(first + 4)
#define LANES_8(first) LANES_4(first), LANES_4(first + 8)
#define LANES_16(first) LANES_8(first), LANES_8(first + 16)
#if LANES == 2
#define EVERY_OTHER LANES_2
#elif LANES == 4
#define EVERY_OTHER LANES_4
#elif LANES == 8
#define EVERY_OTHER LANES_8
#else
#define EVERY_OTHER LANES_16
#endif
#ifdef __clang__
    return odd ? __builtin_shufflevector(a, b, EVERY_OTHER(1)) : __builtin_shufflevector(a, b, EVERY_OTHER(0));
#else
    return odd ? __builtin_shuffle(a, b, (ivec){EVERY_OTHER(1)}) : __builtin_shuffle(a, b, (ivec){EVERY_OTHER(0)});
#endif
#undef EVERY_OTHER
#endif
}

/* The sums of LANES vectors, one in each lane: far fewer steps than a vsum for each. */
INLINE vec vsums(const vec *values) {
    vec level[LANES];
    UNROLL for (int i = 0; i < LANES; i++) level[i] = values[i];
    UNROLL for (int count = LANES / 2; count; count /= 2)
        UNROLL for (int i = 0; i < count; i++)
            level[i] = vunzip(level[2 * i], level[2 * i + 1], 0) + vunzip(level[2 * i], level[2 * i + 1], 1);
    return level[0];
}

/* Of a square of LANES vectors, in place. */
INLINE void vtranspose(vec *rows) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vec last[LANES];
        UNROLL for (int i = 0; i < LANES; i++) last[i] = rows[i];
        UNROLL for (int i = 0; i < LANES; i++)
            rows[i] = vunzip(last[2 * i % LANES], last[(2 * i + 1) % LANES], 2 * i >= LANES);
    }
}

INLINE real vleast(vec value) {
    UNROLL for (int round = 1; round < LANES; round *= 2) value = vmin(vunzip(value, value, 0), vunzip(value, value, 1));
    real first;
    memcpy(&first, &value, sizeof first);
    return first;
}

/* In how many lanes a > b. */
INLINE int vcount_greater(vec a, vec b) {
#if defined(RTBE_X86) && VECTOR_BYTES == 64 && !defined(RTBE_EMULATE_AVX512)
    return __builtin_popcount(JOIN(X86(_mm512_cmp), mask)(a, b, _CMP_GT_OQ));
#elif defined(RTBE_X86) && VECTOR_BYTES == 32
    return __builtin_popcount(X86(_mm256_movemask)((vec)(a > b)));
#elif VECTOR_BYTES
    const ivec greater = (ivec)(a > b);
    real_bits total = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) total -= greater[lane];
    return (int)total;
#else
    return a > b;
#endif
}

/* x[i] = exp(scale * x[i]) for exponents up to 0, within a few units in the last place of the
 * exponent. Results near the smallest normal number, and NaN, give 0: subnormal numbers would slow
 * every later product. `count` is a constant up to 4; several vectors hide each other's latency. */
INLINE void vexp_each(vec *x, const int count, double scale) {
#if REAL_BITS == 64
    const real lowest = -995, shifter = 0x1.8p52 + 1023;
    const int mantissa = 52;
    const real terms[] = {4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07,
                          1.321544258792169e-06, 1.525273382983612e-05, 0.0001540353044173605,
                          0.0013333558146416936, 0.009618129107606888, 0.0555041086648216,
                          0.24022650695910097, 0.6931471805599453};
#else
    const real lowest = -100, shifter = 0x1.8p23f + 127;
    const int mantissa = 23;
    const real terms[] = {0.00133813025f, 0.00966636852f, 0.0555038101f, 0.240223490f, 0.693147181f};
#endif
    /* The result is 2^n 2^r. Adding `shifter` rounds n and leaves the exponent of 2^n in the low bits;
     * `terms` are a Chebyshev fit of (2^r - 1) / r. */
    const real to_base_2 = (real)(scale * 1.4426950408889634);
    vec r[4], series[4];
    UNROLL for (int i = 0; i < count; i++) {
        const vec exponent = vmax(x[i] * to_base_2, vsplat(lowest)), shifted = exponent + shifter;
        r[i] = exponent - (shifted - shifter);
        x[i] = vif_greater(exponent, vsplat(lowest), vfrom_bits(vbits(shifted) << mantissa), vsplat(0));
        series[i] = vsplat(terms[0]);
    }
    UNROLL for (size_t term = 1; term < sizeof terms / sizeof *terms; term++)
        UNROLL for (int i = 0; i < count; i++) series[i] = series[i] * r[i] + terms[term];
    UNROLL for (int i = 0; i < count; i++) x[i] *= series[i] * r[i] + 1;
}

INLINE vec vexp(vec x) {
    vexp_each(&x, 1, 1);
    return x;
}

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
#define vload_doubles NAME(vload_doubles)
#define vstore_doubles NAME(vstore_doubles)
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
#define vchoose NAME(vchoose)
#define vswap NAME(vswap)
#define vfirst NAME(vfirst)
#define vsum_each NAME(vsum_each)
#define vunzip NAME(vunzip)
#define QUARTER (128 / REAL_BITS) /* the lanes in 16 bytes, across which a shuffle is slow */
#define LOG_LANES ((LANES > 1) + (LANES > 2) + (LANES > 4) + (LANES > 8))
#define vsqrt NAME(vsqrt)
#define vlog NAME(vlog)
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

INLINE vec vload_doubles(const double *from) {
    real lanes[LANES];
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = (real)from[lane];
    return vload(lanes);
}

INLINE void vstore_doubles(double *to, vec value) {
    real lanes[LANES];
    vstore(lanes, value);
    for (int lane = 0; lane < LANES; lane++) to[lane] = lanes[lane];
}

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

#if LANES > 1
/* `from` is a constant, which counts the lanes of a and then those of b. */
INLINE vec vchoose(vec a, vec b, ivec from) {
#ifdef __clang__
    vec chosen;
    UNROLL for (int lane = 0; lane < LANES; lane++) chosen[lane] = (from[lane] < LANES ? a : b)[from[lane] % LANES];
    return chosen;
#else
    return __builtin_shuffle(a, b, from);
#endif
}
#endif

/* Each lane changes places with the one `distance` away, which is a constant power of two. */
INLINE vec vswap(vec value, const int distance) {
#if LANES == 1
    return value;
#else
    ivec from;
    UNROLL for (int lane = 0; lane < LANES; lane++) from[lane] = lane ^ distance;
    return vchoose(value, value, from);
#endif
}

INLINE real vfirst(vec value) {
    real first;
    memcpy(&first, &value, sizeof first);
    return first;
}

/* The sum of the lanes, in each of them. */
INLINE vec vsum_each(vec value) {
    UNROLL for (int step = LOG_LANES - 1; step >= 0; step--) value += vswap(value, 1 << step);
    return value;
}

INLINE real vsum(vec value) { return vfirst(vsum_each(value)); }

INLINE real vleast(vec value) {
    UNROLL for (int step = LOG_LANES - 1; step >= 0; step--) value = vmin(value, vswap(value, 1 << step));
    return vfirst(value);
}

/* In each `span` of lanes: the even `unit`s of a, and then those of b; or the odd ones. All three are constants.
 * It is one instruction if the unit is a lane and the span a quarter, or the unit a quarter and the span all. */
INLINE vec vunzip(vec a, vec b, const int odd, const int unit, const int span) {
#if LANES == 1
    return odd ? b : a;
#else
    ivec from;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        const int place = (lane % span / unit * 2 + odd) * unit + lane % unit;
        from[lane] = place / span * LANES + lane / span * span + place % span;
    }
    return vchoose(a, b, from);
#endif
}

/* The sums of LANES vectors, one in each lane: far fewer steps than a vsum for each. */
INLINE vec vsums(const vec *values) {
    vec level[LANES];
    UNROLL for (int i = 0; i < LANES; i++) level[i] = values[i];
    UNROLL for (int step = 0; step < LOG_LANES; step++) {
        const int unit = 1 << step < QUARTER ? 1 : QUARTER, span = unit == 1 ? QUARTER : LANES;
        UNROLL for (int i = 0; i < LANES / 2 >> step; i++) {
            const vec a = level[2 * i], b = level[2 * i + 1];
            level[i] = vunzip(a, b, 0, unit, span) + vunzip(a, b, 1, unit, span);
        }
    }
    return level[0];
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

INLINE vec vsqrt(vec x) {
    real lanes[LANES];
    vstore(lanes, x);
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = REAL_BITS == 64 ? sqrt(lanes[lane]) : sqrtf(lanes[lane]);
    return vload(lanes);
}

/* For positive, normal numbers. With x = 2^n m and m near 1, log m is twice the atanh of (m - 1) / (m + 1). */
INLINE vec vlog(vec x) {
    const int mantissa = REAL_BITS == 64 ? 52 : 23;
    const vec whole = vsplat((real)((real_bits)1 << mantissa)); /* whose low bits count in ones */
    const ivec one = vbits(vsplat(1)), exponent = (vbits(x) + (one - vbits(vsplat((real)0.7071)))) >> mantissa;
    const vec n = vfrom_bits(vbits(whole) | exponent) - vfrom_bits(vbits(whole) | one >> mantissa);
    const vec m = vfrom_bits(vbits(x) - (exponent << mantissa) + one), ratio = (m - 1) / (m + 1);
    vec series = vsplat(0);
    UNROLL for (int power = REAL_BITS == 64 ? 19 : 7; power > 0; power -= 2)
        series = series * (ratio * ratio) + (real)2 / power;
    return series * ratio + n * (real)0.6931471805599453;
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

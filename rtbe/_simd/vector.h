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
#define vexp NAME(vexp)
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

/* exp(x) for x <= 0, within a few units in the last place. Results near the smallest normal
 * number, and NaN, give 0: subnormal numbers would slow every later product. */
INLINE vec vexp(vec x) {
#if REAL_BITS == 64
    const real lowest = -690, shifter = 0x1.8p52 + 1023;
    const real ln2_high = 0x1.62e42fee00000p-1, ln2_low = 0x1.a39ef35793c76p-33;
    const int mantissa = 52;
    const real terms[] = {2.0918135766484712e-09, 2.5110046444457486e-08, 2.755726328441651e-07,
                          2.7557240894691074e-06, 2.480158733643726e-05, 0.00019841269890069431,
                          0.0013888888888879075, 0.008333333333319592, 0.04166666666666668,
                          0.1666666666666668, 0.5, 1.0};
#else
    const real lowest = -70, shifter = 0x1.8p23f + 127;
    const real ln2_high = 0x1.62e4p-1f, ln2_low = 0x1.7f7d1cp-20f;
    const int mantissa = 23;
    const real terms[] = {0.00139336479f, 0.00836915396f, 0.0416664649f, 0.166665052f, 0.500000001f,
                          1.00000001f};
#endif
    /* x = n ln 2 + r. Adding `shifter` rounds n and leaves the exponent of 2^n in the low bits. */
    const vec shifted = x * (real)1.4426950408889634 + shifter, n = shifted - shifter;
    const vec r = x - n * ln2_high - n * ln2_low, r2 = r * r;
    /* A Chebyshev fit of (exp(r) - 1) / r, split in two chains that run side by side. */
    vec odd = vsplat(terms[0]), even = vsplat(terms[1]);
    UNROLL for (size_t i = 2; i < sizeof terms / sizeof *terms; i += 2) {
        odd = odd * r2 + terms[i];
        even = even * r2 + terms[i + 1];
    }
    const vec power = vfrom_bits(vbits(shifted) << mantissa);
    return vif_greater(x, vsplat(lowest), ((odd * r + even) * r + 1) * power, vsplat(0));
}

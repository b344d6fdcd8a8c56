/* The few atomic operations that the mask cache needs. */
#ifndef RTBE_ATOMICS_H
#define RTBE_ATOMICS_H

#include <stdint.h>

#if defined(__GNUC__)
static inline uint64_t load_acquire(uint64_t *from) { return __atomic_load_n(from, __ATOMIC_ACQUIRE); }
static inline void store_release(uint64_t *to, uint64_t value) { __atomic_store_n(to, value, __ATOMIC_RELEASE); }
static inline int swap_if(uint64_t *at, uint64_t expected, uint64_t value) {
    return __atomic_compare_exchange_n(at, &expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}
static inline void order_memory(void) { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
#else
#include <intrin.h>
/* Each of these interlocked operations is a full barrier. */
static inline uint64_t load_acquire(uint64_t *from) {
    return (uint64_t)_InterlockedCompareExchange64((volatile __int64 *)from, 0, 0);
}
static inline void store_release(uint64_t *to, uint64_t value) {
    _InterlockedExchange64((volatile __int64 *)to, (__int64)value);
}
static inline int swap_if(uint64_t *at, uint64_t expected, uint64_t value) {
    return _InterlockedCompareExchange64((volatile __int64 *)at, (__int64)value, (__int64)expected) ==
           (__int64)expected;
}
static inline void order_memory(void) {
    volatile long barrier = 0;
    _InterlockedExchange(&barrier, 0);
}
#endif

#endif

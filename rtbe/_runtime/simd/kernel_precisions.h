/* The kernel loops of one level, once for each precision. `stored` is the support vectors' type. */
#define REAL_BITS 64
#define VARIANT full
#define stored double
#include "kernel_loops.h"
#undef VARIANT
#undef stored

#define VARIANT narrow
#define stored float
#include "kernel_loops.h"
#undef VARIANT
#undef REAL_BITS

#define REAL_BITS 32
#define VARIANT single
#include "kernel_loops.h"
#undef VARIANT
#undef stored

#define VARIANT short
#define stored int16_t
#include "kernel_loops.h"
#undef VARIANT
#undef REAL_BITS
#undef stored

#include "kernel.h"

#define LOOPS "kernel_precisions.h"
#include "levels.h"

const kernel_loops *kernel_loops_for(int level, int precision) {
    if (precision == PRECISION_SHORT) return PICK(table_short, level);
    if (precision == PRECISION_SINGLE) return PICK(table_single, level);
    if (precision == PRECISION_NARROW) return PICK(table_narrow, level);
    return PICK(table_full, level);
}

#include "completion.h"

#define LOOPS "completion_precisions.h"
#include "levels.h"

#define table_single_avx512 table_single_avx2 /* a panel of float32 is only 32 bytes wide */

const completion_loops *completion_loops_for(int level, int is_single) {
    return is_single ? PICK(table_single, level) : PICK(table_full, level);
}

const drawing_loops *drawing_loops_for(int level) { return PICK(drawing, level); }

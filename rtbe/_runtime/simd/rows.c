#include "rows.h"

#define REAL_BITS 64
#define VARIANT full
#define LOOPS "rows_loops.h"
#include "levels.h"

add_rows_loop add_rows_loop_for(int level) { return PICK(add_rows_full, level); }

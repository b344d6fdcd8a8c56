#include "scaling.h"

#include <float.h>

#define REAL_BITS 64
#define VARIANT full
#define LOOPS "scaling_loops.h"
#include "levels.h"

scaling_loop scaling_loop_for(int level) { return PICK(scale_row_full, level); }

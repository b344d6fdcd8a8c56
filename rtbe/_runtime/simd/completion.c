#include "completion.h"

#define LOOPS "completion_loops.h"
#include "levels.h"

const completion_loops *completion_loops_for(int level) { return PICK(table, level); }

#include "graph.h"

#define LOOPS "graph_loops.h"
#include "levels.h"

const graph_loops *graph_loops_at(int level) { return PICK(table, level); }

# distutils: sources = rtbe/_runtime/simd/graph.c
"""The two cubic steps of the data-set moments: the (max, min) product and all shortest paths.

Both results are symmetric, so both work on one triangle. Callers check the values.
"""

import numpy as np

from .._runtime import _cpu

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

cdef extern from "graph.h" nogil:
    enum:
        TILE
        SLIVER
        STRIP
        BATCH
    const uint64_t KEY_BIAS

    ctypedef struct ranking:
        double *scores
        int32_t *exemplars
        double *ceilings
        Py_ssize_t n_batches

    ctypedef struct graph_loops:
        void (*min_plus)(const uint64_t *a, const uint64_t *b, uint64_t *out) noexcept nogil
        void (*close_tile)(uint64_t *tile) noexcept nogil
        void (*max_min)(const ranking *point, const double *strip, double *out) noexcept nogil

    const graph_loops *graph_loops_at(int level)


cdef object aligned_empty(tuple shape, dtype):
    """An array of 8-byte items that starts on a cache line, so that no vector load straddles two."""
    size = np.prod(shape)
    memory = np.empty(size + 8, dtype)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)


# The (max, min) product
#
# An exemplar can raise K(x, y) no higher than its score on x. So the exemplars of x are visited from
# the highest score down, against a strip of other points, until none can raise the strip. Each pair
# is computed from the side of its lower-scoring point, where that happens soonest.

cdef enum:
    BUCKETS = 256
    POINTS_AT_ONCE = 128  # they share each strip while it is in the cache


cdef inline uint8_t bucket_of(double score) noexcept nogil:
    return <uint8_t><int>((1 - score) * (BUCKETS - 1))


cdef void rank_scores(const double *scores, Py_ssize_t count, ranking *out) noexcept nogil:
    """A counting sort. It need not be exact, because the ceilings are."""
    cdef Py_ssize_t[BUCKETS + 1] starts
    cdef Py_ssize_t i, rank, batch
    cdef uint8_t bucket
    cdef double ceiling = 0

    memset(starts, 0, sizeof(starts))
    for i in range(count):
        starts[bucket_of(scores[i]) + 1] += 1
    for i in range(BUCKETS):
        starts[i + 1] += starts[i]
    for i in range(count):
        bucket = bucket_of(scores[i])
        rank = starts[bucket]
        starts[bucket] = rank + 1
        out.scores[rank] = scores[i]
        out.exemplars[rank] = <int32_t>i
    for batch in range(out.n_batches - 1, -1, -1):
        for rank in range(batch * BATCH, (batch + 1) * BATCH):
            ceiling = max(ceiling, out.scores[rank])
        out.ceilings[batch] = ceiling


cdef void pack_strips(
    const double[:, ::1] scores, const Py_ssize_t[::1] order, double[:, :, ::1] strips
) noexcept nogil:
    cdef Py_ssize_t strip, exemplar, j, place
    for strip in range(strips.shape[0]):
        for exemplar in range(scores.shape[1]):
            for j in range(STRIP):
                # The last strip is padded with copies of the last point.
                place = min(strip * STRIP + j, scores.shape[0] - 1)
                strips[strip, exemplar, j] = scores[order[place], exemplar]


cdef void keep_larger_of_each_pair(double[:, ::1] matrix) noexcept nogil:
    cdef Py_ssize_t n = matrix.shape[0], block, top, i, j
    for block in range((n + 7) // 8):
        top = 8 * block
        for j in range(min(top + 8, n)):
            for i in range(top, min(top + 8, n)):
                matrix[i, j] = matrix[j, i] = max(matrix[i, j], matrix[j, i])


def max_min_product(const double[:, ::1] scores):
    """K[x, y] = max over e of min(scores[x, e], scores[y, e]), exactly, for scores in [0, 1]."""
    cdef const graph_loops *loops = graph_loops_at(_cpu.LEVEL)
    cdef Py_ssize_t n = scores.shape[0], n_exemplars = scores.shape[1]
    cdef Py_ssize_t n_strips = (n + STRIP - 1) // STRIP, n_batches = (n_exemplars + BATCH - 1) // BATCH
    cdef Py_ssize_t first, last, strip, i, j
    cdef ranking[POINTS_AT_ONCE] rankings
    cdef double[STRIP] found

    result = np.zeros((n, n))
    if n == 0 or n_exemplars == 0:
        return result
    cdef double[:, ::1] product = result
    cdef const Py_ssize_t[::1] order = np.argsort(-np.sum(scores, axis=1))
    cdef double[:, :, ::1] strips = aligned_empty((n_strips, n_exemplars, STRIP), np.float64)
    # Zeros pad the last batch, and raise nothing.
    cdef double[:, ::1] ranked = np.zeros((POINTS_AT_ONCE, n_batches * BATCH))
    cdef int32_t[:, ::1] exemplars = np.zeros((POINTS_AT_ONCE, n_batches * BATCH), np.int32)
    cdef double[:, ::1] ceilings = np.empty((POINTS_AT_ONCE, n_batches))
    for i in range(POINTS_AT_ONCE):
        rankings[i] = ranking(&ranked[i, 0], &exemplars[i, 0], &ceilings[i, 0], n_batches)

    with nogil:
        pack_strips(scores, order, strips)
        last = 0
        while last < n:
            first, last = last, min(last + POINTS_AT_ONCE, n)
            for i in range(first, last):
                rank_scores(&scores[order[i], 0], n_exemplars, &rankings[i - first])
            for strip in range((last + STRIP - 1) // STRIP):
                for i in range(max(first, strip * STRIP), last):
                    loops.max_min(&rankings[i - first], &strips[strip, 0, 0], found)
                    for j in range(min(STRIP, n - strip * STRIP)):
                        product[order[i], order[strip * STRIP + j]] = found[j]
                if strip % 32 == 31:
                    with gil:
                        PyErr_CheckSignals()
        keep_larger_of_each_pair(product)
    return result


# Shortest paths
#
# An edge is one whole number, (cost in units of 2^-36 + TOLL) * 2^16 + 1: its key. Along a
# path the high bits add up the cost and the low bits count the edges, without rounding, so plain
# Floyd-Warshall gives both, whatever the order of the points. The toll (about 1e-9) keeps rounding
# noise in the input from buying a detour. The lower triangle is stored as contiguous tiles.

cdef enum:
    HOP_BITS = 16
    TOLL = 64

cdef double UNITS = 2.0 ** 36
cdef uint64_t NO_EDGE = 2 ** 58  # to and from the points that pad the last tile


cdef inline uint64_t *tile_at(uint64_t *tiles, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return tiles + (row * (row + 1) // 2 + column) * TILE * TILE


cdef inline uint64_t edge_key(double similarity) noexcept nogil:
    cdef double cost = min(max(1 - similarity, 0.0), 1.0)
    return ((<int64_t>(cost * UNITS + 0.5) + TOLL) << HOP_BITS) + 1


cdef void encode_tile(
    const double[:, ::1] similarity, Py_ssize_t top, Py_ssize_t left, uint64_t *tile
) noexcept nogil:
    cdef Py_ssize_t n = similarity.shape[0], i, j
    cdef uint64_t key
    for i in range(top, top + TILE):
        for j in range(left, left + TILE):
            if i == j:
                key = 0
            elif i < n and j < n:
                key = edge_key((similarity[i, j] + similarity[j, i]) / 2)
            else:
                key = NO_EDGE
            tile[(i - top) * TILE + j - left] = key + KEY_BIAS


cdef void decode_tile(
    const uint64_t *tile, Py_ssize_t top, Py_ssize_t left, double[:, ::1] costs, int32_t[:, ::1] hops
) noexcept nogil:
    cdef Py_ssize_t n = costs.shape[0], i, j
    cdef int64_t key, count
    cdef double unit = 1 / UNITS
    for i in range(top, min(top + TILE, n)):
        for j in range(left, min(left + TILE, n)):
            key = tile[(i - top) * TILE + j - left] - KEY_BIAS
            count = key & ((1 << HOP_BITS) - 1)
            hops[i, j] = <int32_t>count
            costs[i, j] = ((key >> HOP_BITS) - count * TOLL) * unit


cdef void transpose(const uint64_t *tile, uint64_t *out) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(TILE):
        for j in range(TILE):
            out[j * TILE + i] = tile[i * TILE + j]


cdef void pack(const uint64_t *tile, bint transposed, uint64_t *out) noexcept nogil:
    """Lay a tile out as min_plus reads it."""
    cdef Py_ssize_t down = 1 if transposed else TILE, across = TILE if transposed else 1, sliver, k, j
    cdef uint64_t biased
    for sliver in range(TILE // SLIVER):
        for k in range(TILE):
            for j in range(SLIVER):
                biased = tile[k * down + (sliver * SLIVER + j) * across]
                out[(sliver * TILE + k) * SLIVER + j] = biased - KEY_BIAS // 2


cdef void update_pivot_row(
    const graph_loops *loops, uint64_t *tiles, Py_ssize_t pivot, uint64_t[:, ::1] panel
) noexcept nogil:
    """Update the paths that start in the pivot's points, and pack them into `panel`, a tile a row."""
    cdef uint64_t *diagonal = &panel[pivot, 0]
    cdef uint64_t *tile = tile_at(tiles, pivot, pivot)
    cdef Py_ssize_t other

    loops.close_tile(tile)
    pack(tile, False, diagonal)
    for other in range(pivot):
        tile = tile_at(tiles, pivot, other)
        pack(tile, False, &panel[other, 0])
        loops.min_plus(diagonal, &panel[other, 0], tile)
        pack(tile, False, &panel[other, 0])
    for other in range(pivot + 1, panel.shape[0]):
        tile = tile_at(tiles, other, pivot)
        pack(tile, True, &panel[other, 0])
        loops.min_plus(&panel[other, 0], diagonal, tile)
        pack(tile, True, &panel[other, 0])


def shortest_paths(const double[:, ::1] similarity):
    """The cost and the number of edges of each cheapest path, where an edge costs 1 - similarity."""
    cdef const graph_loops *loops = graph_loops_at(_cpu.LEVEL)
    cdef Py_ssize_t n = similarity.shape[0], side = (n + TILE - 1) // TILE, pivot, row, column
    if similarity.shape[1] != n or not 0 < n <= 1 << (HOP_BITS - 1):
        raise ValueError(f"Expected a square matrix of 1 to 32768 rows, got {n} x {similarity.shape[1]}.")

    cdef uint64_t[:, ::1] triangle = aligned_empty((side * (side + 1) // 2, TILE * TILE), np.uint64)
    cdef uint64_t[:, ::1] panel = aligned_empty((side, TILE * TILE), np.uint64)
    cdef uint64_t *tiles = &triangle[0, 0]
    result = np.empty((n, n)), np.empty((n, n), np.int32)
    cdef double[:, ::1] costs = result[0]
    cdef int32_t[:, ::1] hops = result[1]

    with nogil:
        for row in range(side):
            for column in range(row + 1):
                encode_tile(similarity, row * TILE, column * TILE, tile_at(tiles, row, column))
        for pivot in range(side):
            update_pivot_row(loops, tiles, pivot, panel)
            for row in range(side):
                for column in range(row + 1):
                    if row != pivot and column != pivot:
                        loops.min_plus(&panel[row, 0], &panel[column, 0], tile_at(tiles, row, column))
                if row % 24 == 23:
                    with gil:
                        PyErr_CheckSignals()
        for row in range(side):
            for column in range(row + 1):
                decode_tile(tile_at(tiles, row, column), row * TILE, column * TILE, costs, hops)
                transpose(tile_at(tiles, row, column), &panel[0, 0])
                decode_tile(&panel[0, 0], column * TILE, row * TILE, costs, hops)
    return result

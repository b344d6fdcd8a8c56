"""A number for each of a document's terms."""

from libc.stdint cimport int32_t, uint32_t

cimport numpy as cnp

cnp.import_array()


def places_of(list terms not None, dict vocabulary not None):
    """-1 for a term that it lacks."""
    cdef cnp.npy_intp count = len(terms)
    found = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *places = <Py_ssize_t *>cnp.PyArray_DATA(found)
    cdef Py_ssize_t i
    for i in range(count):
        places[i] = vocabulary.get(terms[i], -1)
    return found


def hashes_of(list terms not None):
    """As scikit-learn's HashingVectorizer has them."""
    cdef cnp.npy_intp count = len(terms)
    found = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *hashes = <Py_ssize_t *>cnp.PyArray_DATA(found)
    cdef Py_ssize_t i
    for i in range(count):
        hashes[i] = murmur((<str?>terms[i]).encode("utf-8", "replace"))
    return found


cdef int32_t murmur(bytes data) noexcept:
    """Appleby's MurmurHash3 of 32 bits, with the seed 0."""
    cdef const unsigned char *letters = data
    cdef Py_ssize_t start, i, size = len(data)
    cdef uint32_t block, state = 0
    for start in range(0, size, 4):
        block = 0
        for i in range(min(size - start, 4)):
            block |= <uint32_t>letters[start + i] << 8 * i
        state ^= rotated(block * 0xCC9E2D51U, 15) * 0x1B873593U
        if start + 4 <= size:
            state = rotated(state, 13) * 5 + 0xE6546B64U
    state ^= <uint32_t>size
    state = (state ^ state >> 16) * 0x85EBCA6BU
    state = (state ^ state >> 13) * 0xC2B2AE35U
    return <int32_t>(state ^ state >> 16)


cdef inline uint32_t rotated(uint32_t word, int bits) noexcept:
    return word << bits | word >> 32 - bits

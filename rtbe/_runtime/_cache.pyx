"""A fixed-size table from masks to what was worked out for them, shared by threads without a lock.

Each entry has a version that is odd while a writer fills it. A reader copies the entry and then checks
that the version did not move; a writer that finds the entry taken gives up. Nobody waits, so a fork
cannot inherit a held lock, and the worst a race can do is make a mask be worked out twice.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport numpy as cnp

from ._common cimport hash_holes, mask_words, reserve, same_holes

cnp.import_array()

cdef extern from "atomics.h" nogil:
    uint64_t load_acquire(uint64_t *)
    void store_release(uint64_t *, uint64_t)
    bint swap_if(uint64_t *, uint64_t, uint64_t)
    void order_memory()

cdef enum:
    WAYS = 8  # the entries that one mask may use; their tags share a cache line


cdef class MaskCache:
    """At most `limit` bytes of entries, each of `value_size` doubles."""

    def __init__(self, Py_ssize_t n_features, Py_ssize_t value_size, Py_ssize_t limit):
        self.arrays = []
        self.key_words = mask_words(n_features)
        self.value_size = value_size
        self.capacity = limit // (8 * (2 + self.key_words + value_size)) if value_size else 0
        if n_features < 24:
            self.capacity = min(self.capacity, WAYS << n_features)  # there are only so many masks
        self.ways = max(1, min(WAYS, self.capacity))
        self.capacity -= self.capacity % self.ways
        self.tags = <uint64_t *>reserve(self.arrays, 8 * self.capacity)
        self.versions = <uint64_t *>reserve(self.arrays, 8 * self.capacity)
        self.strangers = <uint64_t *>reserve(self.arrays, 8 * (self.capacity // self.ways))
        self.entries = <uint64_t *>reserve(self.arrays, 8 * self.capacity * (self.key_words + value_size))

    cdef bint get(self, const uint64_t *holes, double *values) noexcept nogil:
        if not self.capacity:
            return False
        cdef uint64_t tag = hash_holes(holes, self.key_words) | 1, version
        cdef Py_ssize_t slot, first = first_slot(tag, self.capacity, self.ways)
        cdef const uint64_t *entry
        for slot in range(first, first + self.ways):
            if load_acquire(&self.tags[slot]) != tag:
                continue
            version = load_acquire(&self.versions[slot])
            entry = self.entries + slot * (self.key_words + self.value_size)
            if version % 2 == 0 and same_holes(entry, holes, self.key_words):
                memcpy(values, entry + self.key_words, self.value_size * sizeof(double))
                order_memory()
                if load_acquire(&self.versions[slot]) == version:
                    return True
        return False

    cdef bint has_met(self, const uint64_t *holes) noexcept nogil:
        """A word beside each set of ways holds one byte of each of the last masks that asked."""
        if not self.capacity:
            return False
        cdef uint64_t tag = hash_holes(holes, self.key_words) | 1, mark = 1 + (tag >> 48) % 255
        cdef uint64_t *strangers = &self.strangers[first_slot(tag, self.capacity, self.ways) // self.ways]
        cdef uint64_t marks = load_acquire(strangers)
        cdef int i
        for i in range(8):
            if marks >> 8 * i & 255 == mark:
                return True
        store_release(strangers, marks << 8 | mark)
        return False

    cdef void put(self, const uint64_t *holes, const double *values) noexcept nogil:
        if not self.capacity:
            return
        cdef uint64_t tag = hash_holes(holes, self.key_words) | 1
        cdef Py_ssize_t other, first = first_slot(tag, self.capacity, self.ways), slot = first
        # The entry written least often is an empty one, else the oldest.
        for other in range(first + 1, first + self.ways):
            if load_acquire(&self.versions[other]) < load_acquire(&self.versions[slot]):
                slot = other
        cdef uint64_t version = load_acquire(&self.versions[slot])
        if version % 2 or not swap_if(&self.versions[slot], version, version + 1):
            return
        order_memory()
        cdef uint64_t *entry = self.entries + slot * (self.key_words + self.value_size)
        memcpy(entry, holes, self.key_words * sizeof(uint64_t))
        memcpy(entry + self.key_words, values, self.value_size * sizeof(double))
        store_release(&self.tags[slot], tag)
        store_release(&self.versions[slot], version + 2)


cdef inline Py_ssize_t first_slot(uint64_t tag, Py_ssize_t capacity, Py_ssize_t ways) noexcept nogil:
    return <Py_ssize_t>((tag >> 1) % <uint64_t>(capacity // ways)) * ways

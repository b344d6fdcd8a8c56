# A merge sort: O(n log n) on any input, and with no branch on the data to mispredict.

cdef struct Item:
    double key
    double weight


cdef inline Item *sort_items(Item *items, Item *spare, Py_ssize_t n) noexcept nogil:
    """Sort by key. Returns whichever of the two buffers holds the result."""
    cdef Py_ssize_t run = 1, start, left, right, middle, end, out
    cdef bint take_right
    while run < n:
        start = 0
        while start < n:
            middle, end = min(start + run, n), min(start + 2 * run, n)
            left, right, out = start, middle, start
            while left < middle and right < end:
                take_right = items[right].key < items[left].key
                spare[out] = items[left + take_right * (right - left)]
                left, right, out = left + 1 - take_right, right + take_right, out + 1
            if left == middle:
                left = right
            while out < end:
                spare[out] = items[left]
                left, out = left + 1, out + 1
            start = end
        items, spare, run = spare, items, 2 * run
    return items

cdef enum:
    ZERO_ONE, ABSOLUTE, SQUARED  # in the order of sample.LOSSES

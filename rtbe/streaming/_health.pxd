cdef enum:
    N_RUN_LENGTHS = 32  # half an octave each
    FEW_READINGS = 8  # give a rough spread


cdef struct History:
    # What one sensor's own readings say about it.
    double reading  # the last one, trusted or not
    double down  # steps since then
    double count, mean, variance
    double lowest, highest
    double low_visits, high_visits  # how often it has come to each of those
    double is_graded  # whether it has read more than two values, which a flag never does
    double run  # readings since it last changed; those count for more at which it was expected to
    double repeats, usual_surprise  # how many readings were repeats, and how far the filter was from them
    double run_limit  # the longest run that is no cause for alarm; 0 for a new sensor or a setpoint
    double runs[N_RUN_LENGTHS]  # how many readings came that far into a run
    double jumps, usual_jump  # how many of late came to nothing, and their mean size
    double last_jump
    double offset  # how far its readings are from their estimates since a jump; 0 if it is not in doubt
    double doubt  # how many of those readings disagreed, less those that agreed
    double doubted_for  # how many there have been
    double is_stuck, disagrees


cdef struct Departure:
    # How far a reading is from something, and the variance that that usually has.
    double size, variance


cdef void note_reading(History *history, double reading, double steps, double memory) noexcept nogil
cdef void note_spike(History *history, double reading, double memory) noexcept nogil
cdef void note_surprise(History *history, double surprise, double memory) noexcept nogil
cdef void review(History *history, double retained, double long_retained) noexcept nogil
cdef bint has_jumped(History *history, Departure change, Departure surprise) noexcept nogil
cdef void weigh_doubt(History *history, double surprise, double variance, double noise) noexcept nogil
cdef double lasting_offset(const History *history, double noise) noexcept nogil
cdef void end_doubt(History *history) noexcept nogil

"""Puts a tracker in front of the engine.

A window of rows goes through in four passes, so that a Python scorer gets whole blocks:

1. The engine answers the rows as they are. This is the stateless answer, and it finds the bad rows.
2. The tracker takes them in, in order, and writes further rows to ask about: completions and rehearsals.
3. The engine answers those.
4. In order again, a row's answer becomes a blend of its completions' and its stateless one.

A rehearsal hides readings that did arrive. It shows whether the stream's guesses or the stateless model
would have come closer to the real answer, and so sets the blend for outages of that length.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, fabs, fmod, isnan, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from .._core cimport NO_FAULT, OVERFLOW, Engine, Outputs, Workspace
from .._runtime._common cimport Mask, check_interrupt, copy_in, hold, reserve
from ._backtest cimport N_HORIZONS, Place, favour, place_of
from ._clock cimport Clock, Mishaps, Tick, is_odd, tick
from ._matrix cimport clip, fade, index, keep
from ._tracker cimport Tracker

import numpy as np

cnp.import_array()

cdef enum:
    WINDOW_ROWS = 1024
    WINDOW_BYTES = 1 << 22
    MOST_BESIDES_DRAWS = 6  # of a row's requests: itself less its faults, a centre, a pair, a rehearsal

cdef double EAGER_REHEARSALS = 64  # a new stream rehearses at every row, until it has done so many
cdef double REHEARSE_EVERY = 4, REHEARSE_EVERY_IN_OUTAGE = 32  # there each is a new mask for the engine
cdef double ENOUGH_REHEARSALS = 12  # of one horizon, to go by them alone
cdef double MOST_PER_REHEARSAL = 50  # times the usual error, so that one wild score does not decide
cdef double TIE_BREAK = 0.05  # of a changed label, for being the further from the real probabilities
cdef double NEGLIGIBLE = 0.03  # a share of the blend that is not worth its time
cdef double TAME = 1e4  # no score overflows on features below this


cdef struct Schedule:
    double turn  # how many rehearsals have been due
    double since  # rows since the last


cdef struct Merit:
    # One horizon's rehearsals.
    double stream, stateless  # the sums of their distances from the real answers
    double count


cdef struct Pairs:
    const Py_ssize_t *values  # a column and then its feature
    Py_ssize_t size


cdef struct Plan:
    # Where a row's answers are on the sheet. -1 for those that it does not have.
    Py_ssize_t stateless, centre, draws, pair, rehearsal
    Py_ssize_t horizon  # of the rehearsal
    double outage  # in steps; 0 if nothing is filled


@cython.final
cdef class Sheet:
    """Room for a window: its rows and then its requests, with the engine's answer to each."""

    cdef Py_ssize_t n_rows
    cdef double *rows
    cdef Outputs answers
    cdef Plan *plans
    cdef list arrays

    def __init__(self, Engine engine not None, Py_ssize_t n_rows, Py_ssize_t n_draws):
        cdef Py_ssize_t lines = n_rows * (1 + n_draws + MOST_BESIDES_DRAWS)
        self.n_rows, self.arrays = n_rows, []
        self.rows = <double *>reserve(self.arrays, lines * engine.encoder.n_columns * sizeof(double))
        self.plans = <Plan *>reserve(self.arrays, n_rows * sizeof(Plan))
        self.answers.labels = <Py_ssize_t *>reserve(self.arrays, lines * sizeof(Py_ssize_t))
        self.answers.scores = <double *>reserve(self.arrays, lines * engine.n_outputs * sizeof(double))
        if engine.n_classes:
            self.answers.probabilities = <double *>reserve(
                self.arrays, lines * engine.n_classes * sizeof(double))
        elif engine.labels is None:
            self.answers.std = <double *>reserve(self.arrays, lines * sizeof(double))


@cython.final
cdef class Runner:
    """`design` has a row of standard normal numbers, one for each sensor, for each pair of completions.

    `step` is the time between two rows, or 0 to learn it. For a regressor whose strategy has no std of its
    own, `mask_std` gives it for rows of numbers.
    """

    cdef readonly list state
    cdef readonly Py_ssize_t n_first_arrays  # of the state: those that its version 1 had
    cdef Engine engine
    cdef readonly Tracker tracker
    cdef object mask_std
    cdef Py_ssize_t width, n_draws
    cdef const double *design
    cdef const double *signs  # a design for one pair
    cdef const double *zeros  # one for the holes' means
    cdef double step, retained, enough
    cdef Clock *clock
    cdef Mishaps *mishaps
    cdef Schedule *schedule
    cdef Merit *merits
    cdef double *scratch
    cdef Pairs bent, snapped
    cdef double *sensed  # the row in hand, as the tracker takes it
    cdef double *features
    cdef uint64_t *holes
    cdef Mask alike
    cdef Sheet sheet  # for one row
    cdef list arrays

    def __init__(self, Engine engine not None, Tracker tracker not None, design, double step, mask_std):
        self.width, self.n_draws = engine.encoder.n_columns, 2 * len(design)
        if np.shape(design)[1:] != (tracker.n_sensors,) or not len(design) or tracker.width != self.width:
            raise ValueError("The tracker does not fit the model.")
        self.engine, self.tracker, self.mask_std, self.arrays = engine, tracker, mask_std, []
        self.design = <const double *>hold(self.arrays, design, np.float64)
        self.signs = <const double *>hold(self.arrays, np.sign(design[0]), np.float64)
        self.zeros = <const double *>reserve(self.arrays, tracker.n_sensors * sizeof(double))
        self.step, self.retained = step, 1 - 2 * REHEARSE_EVERY / tracker.memory
        self.enough = min(ENOUGH_REHEARSALS, 0.5 / (1 - self.retained))
        self.state = list(tracker.state)
        self.clock = <Clock *>keep(self.state, sizeof(Clock) // sizeof(double))
        self.schedule = <Schedule *>keep(self.state, sizeof(Schedule) // sizeof(double))
        self.merits = <Merit *>keep(self.state, N_HORIZONS * sizeof(Merit) // sizeof(double))
        self.n_first_arrays = len(self.state)
        self.mishaps = <Mishaps *>keep(self.state, sizeof(Mishaps) // sizeof(double))
        self.state += tracker.added
        self.scratch = <double *>reserve(self.arrays, engine.decision.scratch_size * sizeof(double))
        self.bent, self.snapped = self.pairs(tracker.layout.bent), self.pairs(tracker.layout.snapped)
        self.sensed = <double *>reserve(self.arrays, self.width * sizeof(double))
        self.features = <double *>reserve(self.arrays, engine.n_features * sizeof(double))
        self.holes = <uint64_t *>reserve(self.arrays, engine.words * sizeof(uint64_t))
        self.alike.present = <int *>reserve(self.arrays, 2 * (engine.n_features + 1) * sizeof(int))
        self.alike.missing = self.alike.present + engine.n_features + 1
        self.sheet = Sheet(engine, 1, self.n_draws)

    cdef Pairs pairs(self, dict features) except *:
        values = np.reshape(list(features.items()), (-1, 2))
        if (values < 0).any() or (values >= (self.width, self.engine.n_features)).any():
            raise ValueError("The tracker does not fit the model.")
        return Pairs(<const Py_ssize_t *>hold(self.arrays, values, np.intp), len(values))

    def odd_times(self):
        """How many times were missing, repeated, and earlier than the last."""
        return self.mishaps.missing, self.mishaps.repeated, self.mishaps.backward

    def is_first_odd(self, double time):
        return is_odd(self.clock, time) and not any(self.odd_times())

    def answer_one(self, x, double time):
        """As `answer`, for one row in any form. A bad row is refused before anything is learned."""
        cdef Py_ssize_t end, first = 1, label = 0
        cdef bint waits
        cdef double figures[2]
        cdef const double *row
        cdef Workspace space = self.engine.borrow()
        space.group.alike = &self.alike
        try:
            row = self.engine.encoder.read_row(x, space.numbers)
            memcpy(self.sheet.rows, row, self.width * sizeof(double))
            # A row that is sure to be taken can wait, since its stateless answer is often not needed.
            waits = self.is_tame(self.sheet.rows)
            if not waits:
                self.screen(self.sheet, 1, -1, space)
            end = self.plan(self.sheet, 0, 1, time)  # with the GIL, so that no fork sees half a step
            if waits and (self.sheet.plans.rehearsal >= 0 or self.share(self.sheet.plans) < 1):
                first = 0
            if self.engine.releases_gil:
                with nogil:
                    self.finish(self.sheet, 1, first, end, -1, space, &label, figures)
            else:
                self.finish(self.sheet, 1, first, end, -1, space, &label, figures)
        finally:
            space.group.alike = NULL
            self.engine.give_back(space)
        return label, figures[0], figures[1]

    def answer(self, numbers, times, Py_ssize_t first_row):
        """Return the rows' class indices, their scores or values, and their risks or stds."""
        cdef list arrays = []
        self.engine.encoder.check_width(numbers.shape[1])
        cdef Py_ssize_t count, first = 0, n_rows = len(numbers)
        cdef const double *rows = <const double *>hold(arrays, numbers, np.float64)
        cdef const double *stamps = <const double *>hold(arrays, np.reshape(times, n_rows), np.float64)
        labels, figures = np.empty(n_rows, np.intp), np.empty((n_rows, 2))
        cdef Py_ssize_t *labels_at = <Py_ssize_t *>cnp.PyArray_DATA(labels)
        cdef double *figures_at = <double *>cnp.PyArray_DATA(figures)
        cdef Py_ssize_t line_bytes = 8 * (self.width + self.engine.n_outputs + self.engine.n_classes)
        count = min(n_rows, WINDOW_ROWS, WINDOW_BYTES // (line_bytes * self.n_draws))
        cdef Sheet sheet = Sheet(self.engine, count, self.n_draws) if count > 1 else self.sheet
        cdef Workspace space = self.engine.borrow()
        try:
            with nogil:
                while first < n_rows:
                    count = min(sheet.n_rows, n_rows - first)
                    memcpy(sheet.rows, rows + first * self.width, count * self.width * sizeof(double))
                    self.answer_window(sheet, count, stamps + first, first_row + first, space,
                                       labels_at + first, figures_at + 2 * first)
                    first += count
        finally:
            self.engine.give_back(space)
        return labels, figures[:, 0], figures[:, 1]

    cdef int answer_window(self, Sheet sheet, Py_ssize_t n_rows, const double *times, Py_ssize_t first_row,
                           Workspace space, Py_ssize_t *labels, double *figures) except -1 nogil:
        cdef Py_ssize_t row, end = n_rows
        self.screen(sheet, n_rows, first_row, space)
        for row in range(n_rows):
            end = self.plan(sheet, row, end, times[row])
            check_interrupt(&space.work, 2e3 * self.tracker.n_sensors)
        return self.finish(sheet, n_rows, n_rows, end, first_row, space, labels, figures)

    cdef int screen(self, Sheet sheet, Py_ssize_t n_rows, Py_ssize_t first_row,
                    Workspace space) except -1 nogil:
        """Answer the rows as they are, or refuse one."""
        cdef Py_ssize_t faulty = 0, fault = self.ask(sheet, 0, n_rows, space, &faulty)
        if fault != NO_FAULT:
            with gil:
                raise self.engine.error(fault, sheet.rows + faulty * self.width, first_row + faulty)
        return 0

    cdef int finish(self, Sheet sheet, Py_ssize_t n_rows, Py_ssize_t first, Py_ssize_t end,
                    Py_ssize_t first_row, Workspace space, Py_ssize_t *labels,
                    double *figures) except -1 nogil:
        """Answer the lines from `first` to `end`, and blend each row's."""
        cdef Py_ssize_t row, faulty = 0
        while self.ask(sheet, first, end, space, &faulty) != NO_FAULT:
            # A guess that the model cannot take is no fault of the row's. Ask with nothing present instead.
            if faulty < n_rows or not blank(sheet.rows + faulty * self.width, self.width):
                with gil:
                    raise self.engine.error(OVERFLOW, NULL, first_row)
        for row in range(n_rows):
            labels[row] = self.blend(sheet, &sheet.plans[row], figures + 2 * row)
        return 0

    cdef bint is_tame(self, const double *row) noexcept nogil:
        cdef Py_ssize_t i
        if self.engine.encoder.encode(row, self.features, self.holes) != NO_FAULT:
            return False
        for i in range(self.engine.n_features):
            if fabs(self.features[i]) > TAME:
                return False
        return True

    cdef Py_ssize_t ask(self, Sheet sheet, Py_ssize_t first, Py_ssize_t end, Workspace space,
                        Py_ssize_t *faulty) except -3 nogil:
        """Have the engine answer these lines of the sheet. Returns a fault, and sets its line."""
        cdef Outputs out = sheet.answers
        cdef Py_ssize_t count, fault
        while first < end:
            count = min(end - first, self.engine.window)
            out.labels = sheet.answers.labels + first
            out.scores = sheet.answers.scores + first * self.engine.n_outputs
            if out.probabilities != NULL:
                out.probabilities = sheet.answers.probabilities + first * self.engine.n_classes
            if out.std != NULL:
                out.std = sheet.answers.std + first if self.mask_std is None else NULL
            fault = self.engine.answer_window(sheet.rows + first * self.width, count, out, space, faulty)
            if fault != NO_FAULT:
                faulty[0] += first
                return fault
            if self.mask_std is not None:
                self.ask_std(sheet, first, count)
            first += count
        return NO_FAULT

    cdef int ask_std(self, Sheet sheet, Py_ssize_t first, Py_ssize_t count) except -1 with gil:
        rows = np.empty((count, self.width))
        memcpy(cnp.PyArray_DATA(rows), sheet.rows + first * self.width, rows.nbytes)
        copy_in(sheet.answers.std + first, self.mask_std(rows), np.float64, count)
        return 0

    cdef Py_ssize_t plan(self, Sheet sheet, Py_ssize_t row, Py_ssize_t end, double time) noexcept nogil:
        """Give a row to the tracker, and write its requests from the line `end` on. Returns their end."""
        cdef Py_ssize_t i, column, turn, first = end, size = self.width * sizeof(double)
        cdef double *cells = <double *>memcpy(self.sensed, sheet.rows + row * self.width, size)
        cdef Plan *plan = &sheet.plans[row]
        cdef double share
        cdef double *guessed
        cdef double *hidden
        plan[0] = Plan(row, -1, -1, -1, -1, 0, 0)
        self.engine.encoder.blank_markers(cells)
        for i in range(self.bent.size):
            column = self.bent.values[2 * i]
            cells[column] = self.engine.encoder.bent(self.bent.values[2 * i + 1], cells[column])
        cdef Tick elapsed = tick(self.clock, self.mishaps, time, self.step)
        if elapsed.false_gap:
            self.tracker.take_back(elapsed.false_gap)
        if self.tracker.step(cells, elapsed.steps):
            memcpy(sheet.rows + end * self.width, cells, size)
            plan.stateless, end = end, end + 1
        if self.tracker.n_filled:
            plan.outage = self.tracker.outage
            # Past a window's first row, the rehearsals that settle the share may be still unanswered.
            share = NAN if row else self.share(plan)
            if share != 0 and self.engine.n_classes:
                self.tracker.draw(cells, self.zeros, 1, sheet.rows + end * self.width)
                plan.centre, end = end, end + 1
            if share != 0 and (row or not self.takes_pair(share)):
                self.tracker.draw(cells, self.design, self.n_draws // 2, sheet.rows + end * self.width)
                plan.draws, end = end, end + self.n_draws
            if share != 0 and self.takes_pair(share):
                self.tracker.draw(cells, self.signs, 1, sheet.rows + end * self.width)
                plan.pair, end = end, end + 2
        self.schedule.since += 1
        cdef double every = REHEARSE_EVERY_IN_OUTAGE if self.tracker.n_filled else REHEARSE_EVERY
        if self.schedule.turn < EAGER_REHEARSALS or self.schedule.since >= every:
            guessed = <double *>memcpy(sheet.rows + end * self.width, cells, size)
            hidden = <double *>memcpy(guessed + self.width, cells, size)
            turn = index(fmod(self.schedule.turn, 1e9), 1000000000)
            plan.horizon = self.tracker.rehearse(turn, guessed, hidden)
            self.schedule.turn, self.schedule.since = self.schedule.turn + 1, 0
            if plan.horizon >= 0:
                plan.rehearsal, end = end, end + 2
        for i in range(first, end):
            self.make_usable(sheet.rows + i * self.width, sheet.rows + row * self.width)
        return end

    cdef inline bint takes_pair(self, double share) noexcept nogil:
        """A label that needs the stateless answer too makes do with one pair of completions, to save time."""
        return share != 1 and self.engine.labels is not None

    cdef void make_usable(self, double *request, const double *cells) noexcept nogil:
        """Put a request back in the user's units, with guesses that the scorer can take."""
        cdef Py_ssize_t i, column
        cdef int feature = 0
        cdef Mask mask = Mask(NULL, &feature, 0, 1, NULL)
        for i in range(self.bent.size):
            column, feature = self.bent.values[2 * i], self.bent.values[2 * i + 1]
            if request[column] == self.sensed[column]:
                request[column] = cells[column]
            else:
                request[column] = self.engine.encoder.unbent(feature, request[column])
        for i in range(self.snapped.size):
            column, feature = self.snapped.values[2 * i], self.snapped.values[2 * i + 1]
            if request[column] != self.sensed[column] and not isnan(request[column]):
                self.features[feature] = request[column]
                self.engine.strategy.scorer.snap(self.features, &mask)
                request[column] = self.features[feature]

    cdef Py_ssize_t blend(self, Sheet sheet, const Plan *plan, double *figures) noexcept nogil:
        """Write a row's score, and its risk or std. Returns its label."""
        cdef Py_ssize_t first, count, n_outputs = self.engine.n_outputs, n_classes = self.engine.n_classes
        cdef Py_ssize_t label = sheet.answers.labels[plan.stateless]
        cdef double *scores = sheet.answers.scores + plan.stateless * n_outputs
        cdef double *probabilities = sheet.answers.probabilities + plan.stateless * n_classes
        cdef double share = self.share(plan)
        if plan.rehearsal >= 0:
            self.judge(sheet, plan)
        cdef double std = sheet.answers.std[plan.stateless] if sheet.answers.std != NULL and share < 1 else 0
        if share and sheet.answers.std != NULL:
            std = sqrt((1 - share) * std * std + share * self.variance(sheet, plan.draws))
        if share:
            first, count = plan.draws, self.n_draws
            if self.takes_pair(share):
                first, count = plan.pair, 2
            move_to_mean(probabilities, sheet.answers.probabilities + first * n_classes, n_classes, count,
                         share)
            if n_classes:  # so few draws would add more noise to a label than they tell
                first, count = plan.centre, 1
            move_to_mean(scores, sheet.answers.scores + first * n_outputs, n_outputs, count, share)
            label = self.engine.decision.label(scores, self.scratch)
        if n_classes:
            figures[0], figures[1] = scores[0], 1 - probabilities[label]
        else:
            self.engine.decision.decisions(scores, figures, self.scratch)
            figures[1] = std
        return label

    cdef double variance(self, Sheet sheet, Py_ssize_t first) noexcept nogil:
        """Of a regressor's value over a row's completions, and over the holes that they still have."""
        cdef const double *values = sheet.answers.scores + first
        cdef const double *std = sheet.answers.std + first
        cdef double mean = 0, total = 0
        cdef Py_ssize_t i
        move_to_mean(&mean, values, 1, self.n_draws, 1)
        for i in range(self.n_draws):
            total += (values[i] - mean) * (values[i] - mean) + std[i] * std[i]
        return total / self.n_draws

    cdef void judge(self, Sheet sheet, const Plan *plan) noexcept nogil:
        """Score a rehearsal: by the distance from the real value, or by whether the label changed."""
        cdef Py_ssize_t i, size = self.engine.n_classes or 1
        cdef bint has_classes = self.engine.n_classes > 0
        cdef const double *answers = sheet.answers.probabilities if has_classes else sheet.answers.scores
        cdef const double *real = answers + plan.stateless * size
        cdef const double *guessed = answers + plan.rehearsal * size
        cdef const double *stateless = guessed + size
        cdef Merit *merit = &self.merits[plan.horizon]
        cdef const Py_ssize_t *labels = sheet.answers.labels
        cdef double most, total, scale = 0, stream_error = 0, stateless_error = 0, weight = 1
        for i in range(size):
            stream_error += fabs(guessed[i] - real[i])
            stateless_error += fabs(stateless[i] - real[i])
            scale += fabs(real[i])
        total = stream_error + stateless_error
        most = MOST_PER_REHEARSAL * (merit.stream + merit.stateless) / merit.count
        if self.engine.labels is not None:
            weight = TIE_BREAK / (total + 1e-3 * scale + 1e-300)
        elif total > most > 0:
            weight = most / total
        stream_error, stateless_error = weight * stream_error, weight * stateless_error
        if self.engine.labels is not None:
            stream_error += labels[plan.rehearsal] != labels[plan.stateless]
            stateless_error += labels[plan.rehearsal + 1] != labels[plan.stateless]
        fade(<double *>merit, 3, self.retained)
        merit[0] = Merit(merit.stream + stream_error, merit.stateless + stateless_error, merit.count + 1)

    cdef double share(self, const Plan *plan) noexcept nogil:
        """The weight of the stream against the stateless model. It starts from 0."""
        if not plan.outage:
            return 0
        cdef Place place = place_of(plan.outage)
        cdef const Merit *merit
        cdef double own, shorter = 0, weight = 0
        cdef Py_ssize_t horizon
        for horizon in range(place.lower + 2):
            merit, shorter = &self.merits[horizon], weight
            if merit.stream + merit.stateless > 0:
                own = 1 / (1 + favour(merit.stream / merit.stateless))
                weight += min(merit.count / self.enough, 1.0) * (own - weight)
        weight = shorter + place.upper_share * (weight - shorter)
        return clip((weight - NEGLIGIBLE) / (1 - 2 * NEGLIGIBLE), 0, 1)


cdef inline void move_to_mean(double *values, const double *draws, Py_ssize_t size, Py_ssize_t n_draws,
                              double share) noexcept nogil:
    cdef Py_ssize_t i, draw
    for i in range(size):
        values[i] *= 1 - share
    for draw in range(n_draws):
        for i in range(size):
            values[i] += share / n_draws * draws[draw * size + i]


cdef inline bint blank(double *row, Py_ssize_t width) noexcept nogil:
    """Make every cell a hole. False if all were."""
    cdef bint had_values = False
    cdef Py_ssize_t i
    for i in range(width):
        had_values |= not isnan(row[i])
        row[i] = NAN
    return had_values

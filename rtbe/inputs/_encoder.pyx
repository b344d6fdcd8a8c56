# distutils: sources = rtbe/_runtime/simd/scaling.c
"""A user's cells -> a row of numbers -> the model's features and their holes. schema.py has the recipe."""

from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport NAN, exp, expm1, isfinite, isinf, isnan, log, log1p, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport copy_in, hold, mask_words, reserve

import numpy as np

from .._runtime._cpu import LEVEL
from .schema import FEATURE_KINDS, TRUTH, cells_by_position, is_missing, with_terms

cnp.import_array()

cdef enum:
    NUMBER, BOX_COX, YEO_JOHNSON, TABLE, INDICATOR  # in the order of inputs.FEATURE_KINDS

cdef double UNKNOWN_TEXT = -1  # the code of text that is not among a column's categories

cdef Py_ssize_t MOST_OTHER_KEYS = 1000  # that are remembered to stand for no column

FLOAT_TYPES = (np.float16, np.float32, np.float64)  # in the order of HALF, SINGLE and DOUBLE


@cython.final
cdef class Encoder:
    def __init__(self, inputs):
        cdef FeatureRecipe *recipe
        cdef Py_ssize_t i, j
        self.inputs, self.arrays = inputs, []
        self.n_columns, self.n_features = len(inputs.columns), len(inputs.features)
        self.words = mask_words(self.n_features)
        self.scale_row = scaling_loop_for(LEVEL)
        self.used = inputs.used.tolist()
        self.names = [column.name for column in inputs.columns] if inputs.has_names else None
        self.plain_keys = set()
        self.meanings = [column.meanings() if column.categories or column.markers else None
                         for column in inputs.columns]
        self.has_text = any([column.is_text for column in inputs.columns])
        self.plain = self.n_columns == self.n_features
        self.of_given = None if inputs.given is inputs else Encoder(inputs.given)
        if inputs.squares:
            self.squares = <const double *>hold(self.arrays, inputs.squares, np.float64)

        self.columns = <ColumnRules *>reserve(self.arrays, self.n_columns * sizeof(ColumnRules))
        for i, column in enumerate(inputs.columns):
            self.columns[i].is_used = self.used[i]
            if (column.markers or column.strict) and not column.is_text:  # text is checked on reading
                markers = column.numeric_markers()
                self.columns[i].markers = keys_of(self.arrays, markers)
                for j in range(N_FLOAT_TYPES if markers else 0):
                    roundings = column.numeric_markers(FLOAT_TYPES[j]) - markers
                    self.columns[i].roundings[j] = keys_of(self.arrays, roundings)
                    self.has_roundings[j] |= len(roundings) > 0
                self.columns[i].allowed = keys_of(self.arrays, column.categories if column.strict else ())
            self.plain &= not (self.columns[i].markers.size or self.columns[i].allowed.size)

        self.shifts = <const double *>hold(self.arrays, [f.shift for f in inputs.features], np.float64)
        self.scales = <const double *>hold(self.arrays, [f.scale for f in inputs.features], np.float64)
        self.recipes = <FeatureRecipe *>reserve(self.arrays, self.n_features * sizeof(FeatureRecipe))
        for i, feature in enumerate(inputs.features):
            recipe = &self.recipes[i]
            recipe.column, recipe.kind = feature.column, FEATURE_KINDS.index(feature.kind)
            recipe.low, recipe.high, recipe.other = feature.low, feature.high, feature.other
            recipe.curve_shift, recipe.curve_scale = feature.curve_shift, feature.curve_scale
            recipe.power = feature.power
            recipe.fill = feature.fill if inputs.columns[feature.column].learned else NAN
            if feature.table:
                keys, values = zip(*sorted(feature.table))
                recipe.keys = keys_of(self.arrays, keys)
                recipe.table = <const double *>hold(self.arrays, values, np.float64)
            self.n_indicators += recipe.kind == INDICATOR or not isnan(recipe.fill)
            self.plain &= feature.column == i and feature.is_affine and isnan(recipe.fill)

    @property
    def given(self):
        """The encoder of inputs.given."""
        return self.of_given or self

    cdef Py_ssize_t encode(self, const double *row, double *features, uint64_t *holes) noexcept nogil:
        cdef Py_ssize_t fault = self.make_features(row, features, holes)
        if self.squares != NULL and fault < 0:
            stretch(features, self.squares, self.n_features)
        return fault

    cdef inline Py_ssize_t make_features(self, const double *row, double *features,
                                         uint64_t *holes) noexcept nogil:
        if self.plain and not self.scale_row(row, self.shifts, self.scales, self.n_features, features, holes):
            return -1
        cdef Py_ssize_t i
        cdef int is_hole
        memset(holes, 0, self.words * sizeof(uint64_t))
        for i in range(self.n_features):
            is_hole = self.make_feature(i, row, features + i)
            if is_hole < 0:
                return self.recipes[i].column
            holes[i >> 6] |= <uint64_t>is_hole << (i & 63)
        return -1

    cdef inline int make_feature(self, Py_ssize_t feature, const double *row, double *out) noexcept nogil:
        cdef const FeatureRecipe *recipe = &self.recipes[feature]
        cdef const ColumnRules *rules = &self.columns[recipe.column]
        cdef double scaled, value = row[recipe.column]
        cdef Py_ssize_t position
        if rules.markers.size and find(&rules.markers, value) >= 0:
            value = NAN
        if isinf(value) or (rules.allowed.size and not isnan(value) and find(&rules.allowed, value) < 0):
            return -1
        if recipe.kind == INDICATOR:
            value = isnan(value)
        elif recipe.kind == TABLE and not isnan(value):
            position = find(&recipe.keys, value)
            value = recipe.other if position < 0 else recipe.table[position]
        elif recipe.kind != NUMBER and not isnan(value):
            value = bend(recipe, (value - recipe.curve_shift) * recipe.curve_scale)
            if not isfinite(value):
                return -1
        if isnan(value) and not isnan(recipe.fill):
            out[0] = recipe.fill
            return False
        scaled = (value - self.shifts[feature]) * self.scales[feature]
        out[0] = recipe.low if scaled < recipe.low else recipe.high if scaled > recipe.high else scaled
        return value != value

    cdef const double *blank(self, const double *row, int float_type, double *buffer) noexcept nogil:
        cdef Py_ssize_t i
        if not self.has_roundings[float_type]:
            return row
        for i in range(self.n_columns):
            buffer[i] = blanked(&self.columns[i], float_type, row[i])
        return buffer

    cdef void blank_markers(self, double *row) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(0 if self.plain else self.n_columns):
            if find(&self.columns[i].markers, row[i]) >= 0:
                row[i] = NAN

    cdef double bent(self, Py_ssize_t feature, double value) noexcept nogil:
        cdef const FeatureRecipe *recipe = &self.recipes[feature]
        return bend(recipe, (value - recipe.curve_shift) * recipe.curve_scale)

    cdef double unbent(self, Py_ssize_t feature, double value) noexcept nogil:
        cdef const FeatureRecipe *recipe = &self.recipes[feature]
        if recipe.kind == BOX_COX:
            value = exp(log_from_power(value, recipe.power))
        elif value >= 0:
            value = expm1(log_from_power(value, recipe.power))
        else:
            value = -expm1(log_from_power(-value, 2 - recipe.power))
        return value / recipe.curve_scale + recipe.curve_shift

    cdef void find_holes(self, const double *row, uint64_t *holes) noexcept nogil:
        cdef const ColumnRules *rules
        cdef uint64_t word = 0
        cdef Py_ssize_t i
        cdef bint is_hole
        for i in range(self.n_columns):
            is_hole = row[i] != row[i]
            if not self.plain:
                rules = &self.columns[i]
                is_hole = rules.is_used and (is_hole or find(&rules.markers, row[i]) >= 0)
            word |= <uint64_t>is_hole << (i & 63)
            if i & 63 == 63 or i == self.n_columns - 1:
                holes[i >> 6], word = word, 0

    cdef object complaint(self, const double *row, Py_ssize_t row_number, Py_ssize_t column):
        return self.inputs.complaint(row[column], row_number, column)

    cdef double read_cell(self, value, Py_ssize_t row_number, Py_ssize_t column) except? -1:
        cdef dict meanings = self.meanings[column]
        if meanings is None and type(value) is float:
            return blanked(&self.columns[column], DOUBLE, PyFloat_AS_DOUBLE(value))
        if value is None:
            return NAN
        if meanings is not None and isinstance(value, str):
            meaning = meanings.get(value)
            if meaning is not None:
                return meaning
        if type(value) is not int and type(value) is not str and is_missing(value):
            return NAN
        if self.has_text and self.inputs.columns[column].is_text:
            if self.inputs.columns[column].is_marker(value):
                return NAN
            if self.inputs.columns[column].strict:
                raise self.inputs.complaint(value, row_number, column)
            return UNKNOWN_TEXT
        try:
            if isinstance(value, np.complexfloating):
                raise TypeError("Complex data not supported")
            if isinstance(value, int) or isinstance(value, np.integer):
                return float(value)
            if isinstance(value, str) and value.lower() in TRUTH:
                return TRUTH[value.lower()]
            return blanked(&self.columns[column], float_type_of(type(value)), float(value))
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.inputs.place(row_number, column)} should hold a number: {error}.") from None

    cdef int check_width(self, Py_ssize_t width) except -1:
        if width != self.n_columns:
            raise self.inputs.width_error(width)
        return 0

    cdef const double *read_row(self, row, double *buffer) except NULL:
        cdef Py_ssize_t i, stride
        cdef const char *data
        cdef cnp.ndarray array
        cdef bint lacks_some = False
        if self.of_given is not None:
            row = cells_by_position(row, self.inputs.given)
            given = self.of_given.numbers(row)
            documents = {each.column: [row[each.column]] for each in self.inputs.vectorisers}
            copy_in(buffer, with_terms(given, documents, self.inputs, -1), np.float64, self.n_columns)
            return buffer
        if cnp.PyArray_CheckExact(row) and not self.has_text:
            array = <cnp.ndarray>row
            if cnp.PyArray_NDIM(array) == 1 and cnp.PyArray_ISBEHAVED_RO(array):
                self.check_width(cnp.PyArray_DIM(array, 0))
                data, stride = <const char *>cnp.PyArray_DATA(array), cnp.PyArray_STRIDE(array, 0)
                if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE:
                    if stride == sizeof(double):
                        return self.blank(<const double *>data, DOUBLE, buffer)
                    for i in range(self.n_columns):
                        buffer[i] = (<const double *>(data + i * stride))[0]
                    return self.blank(buffer, DOUBLE, buffer)
                if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT:
                    for i in range(self.n_columns):
                        buffer[i] = (<const float *>(data + i * stride))[0]
                    return self.blank(buffer, SINGLE, buffer)
        if type(row) is dict and self.names is not None:
            for i in range(self.n_columns):
                if self.used[i]:
                    value = (<dict>row).get(self.names[i], self)
                    lacks_some |= value is self
                    buffer[i] = NAN if value is self else self.read_cell(value, -1, i)
            if not lacks_some or self.plain_keys and self.plain_keys.issuperset(row) or self.passes(row):
                return buffer
        # A tuple cannot change under us while a cell's __float__ runs.
        cdef tuple cells = row if type(row) is tuple else cells_by_position(row, self.inputs)
        self.check_width(len(cells))
        for i in range(self.n_columns):
            if self.used[i]:
                buffer[i] = self.read_cell(cells[i], -1, i)
        return buffer

    cdef bint passes(self, dict row) except -1:
        """Whether a row that lacks some columns needs no renaming. It is refused if it may not lack them."""
        if self.inputs.check_names(row):
            return False
        if self.inputs.are_optional and len(self.plain_keys) < self.n_columns + MOST_OTHER_KEYS:
            self.plain_keys.update(filter(self.inputs.is_plain_key, row.keys() - self.plain_keys))
        return True

    def read_cells(self, list cells not None, Py_ssize_t first_row, Py_ssize_t column):
        """One column of any Python values as numbers: NaN where missing, a code for text."""
        if not 0 <= column < self.n_columns:
            raise IndexError(column)
        return np.array([self.read_cell(cell, first_row + i, column) for i, cell in enumerate(cells)], float)

    def read_array(self, values, dtype, Py_ssize_t first_column=0):
        """Columns of numbers that the user held as `dtype`, as float64. They are copied only if need be."""
        cdef int float_type = float_type_of(dtype.type)
        if dtype.kind != "f" or not self.has_roundings[float_type]:
            return np.ascontiguousarray(values, np.float64)
        numbers = np.array(values, np.float64, order="C")
        cdef double *cells = <double *>cnp.PyArray_DATA(numbers)
        cdef Py_ssize_t _row, i, width = numbers.shape[1] if numbers.ndim == 2 else 1
        if not 0 <= first_column <= self.n_columns - width:
            raise IndexError(first_column)
        for _row in range(len(numbers)):
            for i in range(width):
                cells[i] = blanked(&self.columns[first_column + i], float_type, cells[i])
            cells += width
        return numbers

    def numbers(self, row):
        """One row in any form, as an array of numbers with one row."""
        numbers = np.zeros((1, self.n_columns))
        cdef double *out = <double *>cnp.PyArray_DATA(numbers)
        cdef const double *values = self.read_row(row, out)
        cdef Py_ssize_t i
        for i in range(self.n_columns):
            out[i] = values[i]
        return numbers

    def features(self, numbers, Py_ssize_t first_row=0):
        """The model's features for rows of numbers, with NaN in the holes."""
        cdef list arrays = []
        self.check_width(numbers.shape[1])
        features = np.empty((len(numbers), self.n_features))
        cdef const double *row = <const double *>hold(arrays, numbers, np.float64)
        cdef double *out = <double *>cnp.PyArray_DATA(features)
        cdef uint64_t *holes = <uint64_t *>reserve(arrays, self.words * sizeof(uint64_t))
        cdef Py_ssize_t i, fault
        for i in range(len(numbers)):
            fault = self.encode(row + i * self.n_columns, out + i * self.n_features, holes)
            if fault >= 0:
                raise self.complaint(row + i * self.n_columns, first_row + i, fault)
        return features

    def pack_holes(self, missing):
        """Rows of flags over the features, in the form that `encode` writes."""
        bits = np.zeros((len(missing), 64 * self.words), bool)
        bits[:, :self.n_features] = missing
        return np.packbits(bits, axis=1, bitorder="little").view("<u8")


cdef void stretch(double *features, const double *squares, Py_ssize_t n) noexcept nogil:
    cdef double wanted = 0, found = 0
    cdef Py_ssize_t i
    for i in range(n):
        if not isnan(features[i]):
            wanted += squares[i]
            found += features[i] * features[i]
    if wanted > 0 and 1e-30 < found < 1e300:
        found = sqrt(wanted / found)
        for i in range(n):
            features[i] *= found


cdef inline int float_type_of(kind):
    return HALF if kind is FLOAT_TYPES[HALF] else SINGLE if kind is FLOAT_TYPES[SINGLE] else DOUBLE


cdef inline double blanked(const ColumnRules *rules, int float_type, double value) noexcept nogil:
    return NAN if find(&rules.roundings[float_type], value) >= 0 else value


cdef Keys keys_of(list owner, values) except *:
    if not len(values):
        return Keys(NULL, 0)
    return Keys(<const double *>hold(owner, sorted(values), np.float64), len(values))


cdef inline Py_ssize_t find(const Keys *keys, double value) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = keys.size
    while low < high:
        middle = (low + high) // 2
        if keys.values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low if low < keys.size and keys.values[low] == value else -1


cdef double bend(const FeatureRecipe *recipe, double x) noexcept nogil:
    if recipe.kind == BOX_COX:
        return power_from_log(log(x), recipe.power)
    if x >= 0:
        return power_from_log(log1p(x), recipe.power)
    return -power_from_log(log1p(-x), 2 - recipe.power)


cdef inline double power_from_log(double log_x, double power) noexcept nogil:
    """(x^power - 1) / power, and its limit."""
    return expm1(power * log_x) / power if power else log_x


cdef inline double log_from_power(double value, double power) noexcept nogil:
    return log1p(power * value) / power if power else value

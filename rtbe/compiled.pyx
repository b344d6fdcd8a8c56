"""Predicting from other Cython code, without the GIL. compiled.pxd is the interface."""

from libc.math cimport NAN

from ._core cimport NO_FAULT, OVERFLOW, Engine, Verdict, Workspace
from .inputs._encoder cimport DOUBLE

from .model import AdaptedModel, predictor_of


cdef class RowPredictor:
    """One thread's handle on an adapted model. Make one for each thread; they share the model's cache."""

    def __cinit__(self, model):
        if not isinstance(model, AdaptedModel):
            raise TypeError("RowPredictor needs an adapted model, to run without Python: call rtbe.adapt.")
        predictor = predictor_of(model, "RowPredictor")
        predictor.require("RowPredictor")
        engine = predictor.engine
        workspace = Workspace(engine)
        self.owners = engine, workspace
        self.engine, self.workspace = <void *>engine, <void *>workspace
        self.n_features = model.n_features_in_

    def encode(self, x):
        """Return a row in any form that `predict_one` takes as numbers, with a code for each text."""
        return (<Engine>self.engine).encoder.numbers(x)[0]

    cdef int predict(self, const double *row, Answer *answer) noexcept nogil:
        return answer_row(<Engine>self.engine, <Workspace>self.workspace, row, False, answer)

    cdef int decide(self, const double *row, Answer *answer) noexcept nogil:
        return answer_row(<Engine>self.engine, <Workspace>self.workspace, row, True, answer)


cdef int answer_row(Engine engine, Workspace space, const double *row, bint with_risk,
                    Answer *answer) noexcept nogil:
    # Nothing can raise here: this workspace has no stop flag, so it never looks for signals.
    cdef Verdict verdict = Verdict(-1, NAN, NAN)
    row = engine.encoder.blank(row, DOUBLE, space.numbers)
    cdef Py_ssize_t fault = engine.answer_row(row, with_risk and engine.n_classes, space, &verdict)
    answer[0] = Answer(verdict.label, NAN if engine.n_classes else verdict.score, verdict.risk)
    return ANSWERED if fault == NO_FAULT else OVERFLOWED if fault == OVERFLOW else BAD_VALUE

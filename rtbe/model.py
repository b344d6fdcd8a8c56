"""The adapted model, as users see it."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ._runtime.types import Array, Floats
from .inputs import batch
from .inputs.rows import Rows
from .inputs.schema import abridged
from .masked import MaskedModel, mask_view, transform_view
from .predictor import Predictor
from .recipe import Recipe

if TYPE_CHECKING:
    from .wrapped import Wrapped


class AdaptedModel:
    """A trained model that answers rows with holes. Get one from `rtbe.adapt` or `rtbe.load`.

    It is immutable, and safe to share between threads. NaN, None and ``pd.NA`` mark a missing feature.
    Batch methods take arrays, lists, sparse matrices and frames, and show a bar with ``progress=True``.
    """

    def __init__(self, predictor: Predictor | Wrapped) -> None:
        self._predictor = predictor
        self._inputs, self._options = predictor.inputs, predictor.options
        # The compiled methods stand in for the two below, since a Python frame shows at a microsecond.
        vars(self)["predict_one"] = predictor.engine.predict_one
        if len(predictor.classes):
            vars(self)["decide"] = predictor.engine.decide
        if isinstance(predictor, Predictor):  # so that those two can be sent to other processes
            predictor.engine.pickle_as = partial(_pickled, predictor.recipe)

    @property
    def strategy(self) -> str:
        """The strategy in use; never "auto"."""
        return self._options.strategy

    @property
    def classes_(self) -> Array:
        """A classifier's labels, in the order of `predict_proba`'s columns."""
        if not len(self._predictor.classes):
            raise AttributeError("Only classifiers have classes_.")
        return self._predictor.classes.copy()

    @property
    def n_features_in_(self) -> int:
        """The number of columns in a row."""
        return len(self._inputs.columns)

    @property
    def feature_names_in_(self) -> Array:
        """The columns' names, where the source knows them."""
        if not self._inputs.has_names:
            raise AttributeError("The model knows no feature names.")
        return np.array(self._inputs.keys, object)

    @property
    def groups(self) -> dict[Any, list[Any]]:
        """Each group's columns, by name where known, else by index."""
        return {name: [self._inputs.keys[i] for i in columns] for name, columns in self._options.groups}

    def __repr__(self) -> str:
        options, columns = self._options, self._inputs.columns
        markers = dict.fromkeys(marker for column in columns for marker in column.markers)
        facts = {
            **self._predictor.facts(),
            "classes": abridged(self._predictor.classes.tolist()),
            "columns": f"{len(columns)}: {abridged(self._inputs.keys)}"
            if self._inputs.has_names
            else len(columns),
            "categorical": abridged(
                [key for key, c in zip(self._inputs.keys, columns, strict=True) if c.categories]
            ),
            "missing values": abridged(markers),
            "groups": abridged(self.groups),
            "priors": ", ".join(f"{share:.3g}" for share in options.priors or ()),
            "false positive rate": options.false_positive_rate,
        }
        lines = [f"  {name}: {value}" for name, value in facts.items() if value]
        return "\n".join([f"AdaptedModel, strategy {self.strategy!r}", *lines])

    @overload
    def predict(self, X: Any, *, return_std: Literal[False] = False, progress: bool = False) -> Array: ...
    @overload
    def predict(
        self, X: Any, *, return_std: Literal[True], progress: bool = False
    ) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, *, return_std: bool = False, progress: bool = False) -> Any:
        """Return each row's label, or its value for regression.

        With `return_std`, a regressor also returns how far the holes may have moved each value from
        that of the complete row, as a standard deviation.
        """
        predictor = self._predictor
        labels, answer = predictor.labels, predictor.engine.answer
        if labels is not None:
            if return_std:
                raise TypeError("return_std is for regression. A classifier has risk and predict_proba.")
            return self._run(X, lambda *chunk: [labels.take(answer(*chunk)[0])], progress)[0]
        if return_std and isinstance(predictor, Predictor):
            return tuple(self._run(X, predictor.values_with_std, progress))
        return self.decision_function(X, progress=progress)

    def decision_function(self, X: Any, *, progress: bool = False) -> Floats:
        """Return the scores, in the source's shape and signs. A regressor's are its values."""

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
            scores = self._predictor.engine.answer(numbers, first_row, stop, decisions=True)[1]
            return [scores[:, 0] if scores.shape[1] == 1 else scores]

        return self._run(X, task, progress)[0]

    def predict_proba(self, X: Any, *, progress: bool = False) -> Floats:
        """Return each class's probability, in the order of `classes_`."""
        self._require_classes("predict_proba")
        answer = self._predictor.engine.answer
        return self._run(X, lambda *chunk: [answer(*chunk, probabilities=True)[2]], progress)[0]

    def risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return, for each row, the probability that the label from `predict` is wrong."""
        self._require_classes("risk")
        return self._labels_and_risks(X, progress)[1]

    def mask_risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how much each row's set of holes harms the model: equation 8 of Bendale and Boult.

        It is 0 with nothing missing and 1 with nothing present, and does not depend on the row's values.
        """
        encoder, assessor = self._predictor.encoder, self._predictor.assessor

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
            return [assessor.harms(encoder.features(numbers, first_row), stop)[:, 1].copy()]

        return self._run(X, task, progress)[0]

    def predict_one(self, x: Any) -> Any:
        """Return the label or value of one row: an array, a sequence or a mapping from column names."""
        return self._predictor.engine.predict_one(x)

    def decide(self, x: Any) -> tuple[Any, float]:
        """Return the label of one row, and the probability that it is wrong."""
        self._require_classes("decide")
        return self._predictor.engine.decide(x)

    def next_features(self, x: Any) -> list[Any]:
        """Return the row's missing columns, the one most worth fetching first.

        They are names where the model knows names, else indices. A column that belongs to one of
        `groups` appears as that group's name.
        """
        inputs, encoder = self._inputs, self._predictor.encoder
        numbers = encoder.numbers(x)
        holes = np.isnan(encoder.features(numbers, -1)[0])
        if not holes.any():
            return []
        owners = inputs.feature_columns[holes]
        worth = np.bincount(owners, self._predictor.worth(numbers)[holes], len(inputs.columns))
        missing = set(owners.tolist())
        choices = [(name, missing.intersection(columns)) for name, columns in self._options.groups]
        alone = missing.difference(*(columns for _, columns in choices))
        choices += [(inputs.keys[column], {column}) for column in sorted(alone)]
        choices.sort(key=lambda choice: -sum(worth[column] for column in choice[1]))
        return [name for name, columns in choices if columns]

    def for_mask(self, present: Any) -> MaskedModel:
        """Return the model adapted to one boolean mask over the columns, true where a column is present."""
        return mask_view(self, present)

    def for_transform(self, M: Any) -> MaskedModel:
        """Return the model adapted to raw rows that arrive as ``M @ x``, for any k x n matrix."""
        return transform_view(self, M)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one versioned, pickle-free file for `rtbe.load`. A failure leaves an existing file whole."""
        from ._runtime.files import replacing
        from .storage import saved

        if not isinstance(self._predictor, Predictor):
            raise ValueError(
                "save can hold only an SVM, since any other classifier is code. Pickle this model."
            )
        with replacing(path) as temporary, open(temporary, "wb") as file:
            saved.write(self._predictor.recipe, file)

    def export_c(self, path: str | os.PathLike[str], *, name: str | None = None) -> None:
        """Write one C99 header that predicts as this model does, with no allocation and only libm.

        Its C names start with `name`, by default the file's own: "pump.h" defines ``pump_predict``.
        It needs ``strategy="rtbe"``. A failure leaves an existing file whole.
        """
        from .export.header import write_header

        write_header(self._rtbe_predictor("export_c"), path, name)

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self._predictor, Predictor):
            return AdaptedModel, (self._predictor,)
        return _pickled(self._predictor.recipe)

    def _with_strategy(self, strategy: str) -> AdaptedModel:
        """The same source and options under another strategy."""
        if strategy == self.strategy:
            return self
        return AdaptedModel(self._predictor.with_options(replace(self._options, strategy=strategy)))

    def _labels_and_risks(self, X: Any, progress: bool = False) -> Sequence[Array]:
        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
            indices, _, probabilities, _ = self._predictor.engine.answer(
                numbers, first_row, stop, probabilities=True
            )
            return [
                self._predictor.classes.take(indices),
                1 - probabilities[np.arange(len(indices)), indices],
            ]

        return self._run(X, task, progress)

    def _run(self, X: Any, task: batch.Task, progress: bool) -> Sequence[Array]:
        rows = X if isinstance(X, Rows) else Rows(X, self._inputs, self._predictor.encoder)
        width = max(len(self._inputs.columns), len(self._inputs.features), len(self._predictor.classes), 8)
        return batch.run(
            rows, task, row_bytes=8 * width, n_threads=self._options.n_threads, progress=progress
        )

    def _require_classes(self, method: str) -> None:
        if not len(self._predictor.classes):
            raise TypeError(
                f"{method} is for classifiers. A regressor has predict(X, return_std=True), and every model "
                "has mask_risk."
            )

    def _rtbe_predictor(self, what: str) -> Predictor:
        if self.strategy != "rtbe" or not isinstance(self._predictor, Predictor):
            raise ValueError(
                f'{what} belongs to run-time bias estimation, but the strategy is "{self.strategy}". '
                'Pass strategy="rtbe" to adapt.'
            )
        return self._predictor


def load(path: str | os.PathLike[str]) -> AdaptedModel:
    """Open a model written by `AdaptedModel.save`. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is truncated, altered, too large or from a newer release.
    """
    with open(path, "rb") as file:
        return _open(file, os.fspath(path))


def _pickled(recipe: Recipe) -> tuple[Any, ...]:
    """Through the file format, so that a pickle outlives changes to these classes."""
    from .storage import saved

    file = io.BytesIO()
    saved.write(recipe, file)
    return _unpickle, (file.getvalue(),)


def _unpickle(content: bytes) -> AdaptedModel:
    # Pickles name this function: it must keep its name and place.
    return _open(io.BytesIO(content), "The pickled model")


def _open(file: io.BufferedIOBase, name: str) -> AdaptedModel:
    from .storage import saved

    with saved.blaming(name):
        return AdaptedModel(Predictor(saved.read(file)))

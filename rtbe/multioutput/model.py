"""One adapted model for each output, behind the face of one."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._runtime.types import Array, Floats
from ..answers import Answers
from ..inputs.labels import target_columns
from ..protocol import FittedEstimator
from ..recipe import Recipe

if TYPE_CHECKING:
    from ..model import AdaptedModel

ADVICE = "Use one of its `outputs`, each of which is a whole adapted model."


class MultiOutputModel(FittedEstimator):
    """What `rtbe.adapt` gives for a source with several outputs. They see the same completions of a row.

    Its methods are those of `rtbe.AdaptedModel`, with a column for each output. For those that it lacks, such
    as ``stream`` and ``explain``, use one of `outputs`.

    Attributes
    ----------
    outputs : tuple of AdaptedModel
        A whole adapted model for each output.
    """

    def __init__(
        self,
        outputs: Sequence[AdaptedModel],
        is_multilabel: bool,
        recipe_of: Callable[[AdaptedModel], Recipe],
    ) -> None:
        self.outputs, self._is_multilabel, self._recipe_of = tuple(outputs), is_multilabel, recipe_of

    def __getattr__(self, name: str) -> Any:
        first = vars(self).get("outputs", [None])[0]
        if name in ("strategy", "n_features_in_", "feature_names_in_", "groups"):
            return getattr(first, name)
        if name == "classes_":
            classes = [output.classes_ for output in self.outputs]
            return np.arange(len(classes)) if self._is_multilabel else classes
        if not name.startswith("__") and hasattr(first, name):
            raise AttributeError(
                f"This model has several outputs, and {name.lstrip('_')} is for one. {ADVICE}"
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"MultiOutputModel of {len(self.outputs)} outputs. The first is an {self.outputs[0]!r}"

    def predict(self, X: Any, *, return_std: bool = False, progress: bool = False) -> Any:
        """Return each row's labels, or its values for regression.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        return_std : bool, default False
            For regression, also return how far the holes may have moved each value from that of the
            complete row, as a standard deviation.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        predicted : ndarray of shape (n_rows, n_outputs)
            Labels in the source's own type, or values.
        std : ndarray of shape (n_rows, n_outputs)
            Only with `return_std`.
        """
        results = self._each("predict", X, return_std=return_std, progress=progress)
        return (
            tuple(map(np.column_stack, zip(*results, strict=True)))
            if return_std
            else np.column_stack(results)
        )

    def decision_function(self, X: Any, *, progress: bool = False) -> Floats | list[Floats]:
        """Return each row's scores.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs), or list of ndarray
            A list if an output has several scores.
        """
        scores = self._each("decision_function", X, progress=progress)
        return np.column_stack(scores) if all(own.ndim == 1 for own in scores) else scores

    def predict_proba(self, X: Any, *, progress: bool = False) -> Floats | list[Floats]:
        """Return each class's probability.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs), or list of ndarray
            For a multi-label classifier, a column for each label. Otherwise each output's own probabilities.
        """
        shares = self._each("predict_proba", X, progress=progress)
        return np.column_stack([own[:, 1] for own in shares]) if self._is_multilabel else shares

    def risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how likely each label from `predict` is to be wrong.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The probability that each label is wrong.
        """
        return np.column_stack(self._each("risk", X, progress=progress))

    def mask_risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how much each row's set of holes harms each output.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            From 0, with nothing missing, to 1, with nothing present.
        """
        return np.column_stack(self._each("mask_risk", X, progress=progress))

    def answer(self, X: Any, *, progress: bool = False) -> Answers:
        """Return each row's answers and how far to trust them.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        named tuple of two ndarrays of shape (n_rows, n_outputs)
            Named as by `rtbe.AdaptedModel.answer`.
        """
        answers: list[Answers] = self._each("answer", X, progress=progress)
        return type(answers[0])(*map(np.column_stack, zip(*answers, strict=True)))

    def answer_one(self, x: Any) -> dict[str, list[Any]]:
        """Return what `answer` does for one row, as plain Python values.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        dict of lists
            With an entry in each list for each output.
        """
        answers = self._each("answer_one", x)
        return {name: [own[name] for own in answers] for name in answers[0]}

    def predict_one(self, x: Any) -> Array:
        """Return one row's labels, or its values for regression.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        ndarray of shape (n_outputs,)
            One for each output.
        """
        return np.array(self._each("predict_one", x))

    def decide(self, x: Any) -> tuple[Array, Floats]:
        """Return one row's labels and their risks.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        labels, risks : ndarray of shape (n_outputs,)
            One of each for each output.
        """
        labels, risks = zip(*self._each("decide", x), strict=True)
        return np.array(labels), np.array(risks)

    def calibrate(self, X: Any, y: Any = None) -> MultiOutputModel:
        """Return a model whose outputs are each calibrated, as by `rtbe.AdaptedModel.calibrate`.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The held-out rows.
        y : array-like of shape (n_rows, n_outputs), optional
            Their labels or values.

        Returns
        -------
        MultiOutputModel
            A new one. This one is unchanged.
        """
        pairs = zip(self.outputs, target_columns(y, len(self.outputs)), strict=True)
        outputs = [output.calibrate(X, own) for output, own in pairs]
        return MultiOutputModel(outputs, self._is_multilabel, self._recipe_of)

    def predict_set(
        self, X: Any, coverage: float = 0.9, *, by_class: bool = False, progress: bool = False
    ) -> list[Array]:
        """Return the classes that each row could have, for each output. It needs `calibrate`.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        coverage : float, default 0.9
            How often a set holds the true class. That is so for each output, not for all at once.
        by_class : bool, default False
            Whether that must hold for the rows of each class alone.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        list of ndarray of bool
            Each output's sets, as rows by classes.
        """
        return self._each("predict_set", X, coverage, by_class=by_class, progress=progress)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, progress: bool = False) -> Floats:
        """Return a range for each of a row's true values. It needs `calibrate`.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        coverage : float, default 0.9
            How often a range holds the true value. That is so for each output, not for all at once.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, 2)
            The low and the high end.
        """
        return np.stack(self._each("predict_interval", X, coverage, progress=progress), axis=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `rtbe.load`.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an existing one whole.
        """
        from .. import capabilities
        from .._runtime.files import replacing
        from ..storage import saved

        recipes = self._recipes()
        for recipe in recipes:
            capabilities.require("save", recipe.source, recipe.options.strategy)
        with replacing(path) as temporary, open(temporary, "wb") as file:
            saved.write_several(saved.Several(recipes, self._is_multilabel), file)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles name this class and the function in model.py: both must keep their names and places.
        return MultiOutputModel, (self.outputs, self._is_multilabel, self._recipe_of)

    def _recipes(self) -> list[Recipe]:
        return list(map(self._recipe_of, self.outputs))

    def _each(self, method: str, *arguments: Any, **options: Any) -> list[Any]:
        return [getattr(output, method)(*arguments, **options) for output in self.outputs]


def require_one_output(model: Any, what: str, advice: str = ADVICE) -> Any:
    if isinstance(model, MultiOutputModel):
        raise ValueError(f"This model has several outputs, and {what} is for one. {advice}")
    return model

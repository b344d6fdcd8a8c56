"""What scikit-learn's tools ask of a fitted estimator. Only those tools make it import scikit-learn."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .inputs.grids import flattened
from .inputs.labels import target_columns
from .recipe import Recipe

ESTIMATOR_TYPES = {"classification": "classifier", "regression": "regressor", "one_class": "outlier_detector"}


class FittedEstimator:
    predict: Any

    def _recipes(self) -> list[Recipe]:
        """One for each output."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Change nothing, as scikit-learn's ``FrozenEstimator`` does.

        An adapted model never learns from new rows. To train one in a pipeline or a cross-validation, use
        `rtbe.RTBEClassifier` or `rtbe.RTBERegressor`.

        Parameters
        ----------
        X, y : object
            Ignored.

        Returns
        -------
        self
            This model.
        """
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the model on labelled rows, as scikit-learn's estimators do.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        y : array-like
            Their labels or values. For a one-class model, 1 for an inlier and -1 for an outlier.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        float
            The accuracy, or R² for regression. With several labels, a row is right if all of them are.
        """
        from sklearn.metrics import accuracy_score, r2_score

        X, y, sample_weight = flattened(X, y, sample_weight)
        task, predicted = self._recipes()[0].source.task, self.predict(X)
        if task == "regression":
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        if predicted.ndim == 1:
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        # accuracy_score takes several outputs only if each has the labels 0 and 1.
        truths = np.column_stack(target_columns(y, predicted.shape[1]))
        is_right = (truths == predicted).all(axis=1)
        return float(accuracy_score(np.ones_like(is_right), is_right, sample_weight=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return no parameters, since none can be set.

        Parameters
        ----------
        deep : bool
            Ignored.

        Returns
        -------
        dict
            An empty one.
        """
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        first, *others = self._recipes()
        task, has_text = first.source.task, first.source.inputs.has_text
        return Tags(
            estimator_type=ESTIMATOR_TYPES[task],
            target_tags=TargetTags(required=False, multi_output=bool(others)),
            classifier_tags=ClassifierTags() if task == "classification" else None,
            regressor_tags=RegressorTags() if task == "regression" else None,
            input_tags=InputTags(allow_nan=True, sparse=True, string=has_text, categorical=has_text),
            requires_fit=False,
        )

    def _repr_html_(self) -> str:
        import html

        title, *facts = (html.escape(line.strip()) for line in repr(self).split("\n  "))
        cell = '<t{0} style="text-align: left">{1}</t{0}>'.format
        rows = (cell("h", name) + cell("d", value) for name, _, value in (f.partition(": ") for f in facts))
        # Those classes keep a notebook from reading dollar signs as mathematics.
        opening = f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>'
        return opening + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

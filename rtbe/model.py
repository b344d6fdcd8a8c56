"""The adapted model, as users see it."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ._core import Engine
from ._runtime.lazy import cached_property
from ._runtime.types import Array, Flags, Floats
from .answers import Answers, one_answer
from .inputs.grids import COLUMNS, flattened, gridded
from .inputs.rows import NumberRows
from .inputs.schema import abridged
from .masked import MaskedModel, mask_view, read_mask, read_masks, transform_view
from .outputs import Outputs
from .predictor import Predictor
from .protocol import FittedEstimator
from .recipe import Recipe, Recipes
from .risk.fetching import by_worth, choices_of
from .risk.held_out import by_mask

if TYPE_CHECKING:
    from .export.footprint import Footprint
    from .filling import Filler
    from .monitor import Monitor
    from .risk.explanation import Explanation
    from .stream import Stream

USE_AN_OUTPUT = "Use one of its `outputs`, each of which is a whole adapted model."


class AdaptedModel(FittedEstimator):
    """A trained model that answers rows with holes. Get one from `rtbe.adapt` or `rtbe.load`.

    It is immutable, can be pickled, and is safe to share between threads and across a fork. To scikit-learn's
    tools it is a fitted estimator. Printing it shows what was found in its source.

    Rows may come as an array of more dimensions, such as a raster, whose last axis is the columns. Results
    and labels then have the shape of its other axes in place of ``n_rows``. An xarray ``DataArray`` keeps its
    coordinates, and a Dask array stays lazy.

    For a source with several outputs, each answer has a column for each output. What has a column for each
    class comes as a list, but for a multi-label classifier's probabilities. For the methods that are about
    one output, such as `stream` and `explain`, use one of `outputs`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X, y = load_iris(return_X_y=True)
    >>> model = rtbe.adapt(SVC().fit(X, y))
    >>> model.predict([[5.1, None, 1.4, None], [None, 3.0, 6.6, 2.1]])
    array([0, 2])
    """

    def __init__(self, predictor: Predictor | Outputs) -> None:
        self._predictor = predictor
        self._each = predictor.predictors if isinstance(predictor, Outputs) else [predictor]
        self._inputs, self._options = self._each[0].inputs.given, self._each[0].options
        if isinstance(predictor, Outputs):
            return
        # The compiled methods stand in for the two below, since a Python frame shows at a microsecond.
        vars(self)["predict_one"] = predictor.engine.predict_one
        if len(predictor.classes):
            vars(self)["decide"] = predictor.engine.decide
        # So that those two can be sent to other processes.
        predictor.engine.pickle_as = partial(_pickled, predictor.recipe)

    @cached_property
    def outputs(self) -> tuple[AdaptedModel, ...]:
        """Where there are several outputs, a whole adapted model for each."""
        if not isinstance(self._predictor, Outputs):
            raise AttributeError("Only a model with several outputs has outputs.")
        return tuple(map(AdaptedModel, self._each))

    @property
    def strategy(self) -> str:
        """The strategy in use; never "auto"."""
        return self._options.strategy

    @property
    def classes_(self) -> Any:
        """A classifier's labels, in the order of `predict_proba`'s columns."""
        if not len(self._each[0].classes):
            raise AttributeError("Only classifiers have classes_.")
        if not isinstance(self._predictor, Outputs):
            return self._predictor.classes.copy()
        classes = [predictor.classes.copy() for predictor in self._each]
        return np.arange(len(classes)) if self._predictor.recipe.is_multilabel else classes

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
        first, n_outputs = self._each[0], len(self._each)
        markers = dict.fromkeys(marker for column in columns for marker in column.markers)
        facts = {
            "outputs": n_outputs > 1 and f"{n_outputs}, of which this describes the first",
            **first.facts(),
            "classes": abridged(first.classes.tolist()),
            "columns": f"{len(columns)}: {abridged(self._inputs.keys)}"
            if self._inputs.has_names
            else len(columns),
            "categorical": abridged(
                [key for key, c in zip(self._inputs.keys, columns, strict=True) if c.categories]
            ),
            "missing values": abridged(markers),
            "groups": abridged(self.groups),
            "priors": ", ".join(f"{share:.3g}" for share in options.priors or ()),
            "costs": abridged(dict(options.costs)),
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
    @gridded()
    def predict(self, X: Any, *, return_std: bool = False, progress: bool = False) -> Any:
        """Return each row's label, or its value for regression.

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
        predicted : ndarray of shape (n_rows,)
            Labels in the source's own type, or values.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        """
        return self._predictor.predict(X, return_std, progress)

    @gridded("score")
    def decision_function(self, X: Any, *, progress: bool = False) -> Floats:
        """Return each row's scores.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray
            In the shape and signs of the source's own scores. A regressor's are its values.
        """
        return self._predictor.decision_function(X, progress)

    @gridded("label")
    def predict_proba(self, X: Any, *, progress: bool = False) -> Floats:
        """Return each class's probability, whether or not the source has probabilities of its own.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        self._predictor.require("predict_proba")
        return self._predictor.predict_proba(X, progress)

    @gridded()
    def risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how likely each label from `predict` is to be wrong. `answer` gives both at once.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows,)
            The probability that each label is wrong.
        """
        self._predictor.require("risk")
        return self._predictor.answer(X, progress)[1]

    @gridded()
    def answer(self, X: Any, *, progress: bool = False) -> Answers:
        """Return each row's answer and how far to trust it, from one pass.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        named tuple of two ndarrays of shape (n_rows,)
            ``label`` and ``risk`` for a classifier, ``value`` and ``std`` for regression, and ``label`` and
            ``score`` for a one-class model.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> model = rtbe.adapt(SVC().fit(X, y))
        >>> labels, risks = model.answer([[5.1, 3.5, 1.4, None], [None, 3.0, None, None]])
        >>> risks < 0.2
        array([ True, False])
        """
        return self._predictor.answer(X, progress)

    def answer_one(self, x: Any) -> dict[str, Any]:
        """Return what `answer` does for one row, as plain Python values.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        dict
            With the names that `answer` uses. JSON takes it as it is: a label for which JSON has no type,
            such as a date, becomes text.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> rtbe.adapt(SVC().fit(X, y)).answer_one([5.1, None, 1.4, None])
        {'label': 0, 'risk': 0.0...}
        """
        task, answer = self._each[0].source.task, self._predictor.answer_one(x)
        if not isinstance(self._predictor, Outputs):
            return one_answer(task, *answer)
        each = [one_answer(task, *own) for own in zip(*answer, strict=True)]
        return {name: [own[name] for own in each] for name in each[0]}

    @gridded()
    def mask_risk(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how much each row's set of holes harms the model: equation 8 of Bendale and Boult.

        Unlike `risk`, it does not depend on the row's values.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows,)
            From 0, with nothing missing, to 1, with nothing present.
        """
        return self._predictor.mask_risk(X, progress)

    def predict_one(self, x: Any) -> Any:
        """Return one row's label, or its value for regression, far sooner than `predict` would.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        object
            A label in the source's own type, or a float.
        """
        return self._predictor.predict_one(x)

    def decide(self, x: Any) -> tuple[Any, Any]:
        """Return one row's label and its risk. It is the quickest way to both.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        label : object
            In the source's own type.
        risk : float
            The probability that it is wrong.
        """
        self._predictor.require("decide")
        return self._predictor.answer_one(x)

    def learn(
        self, X: Any, y: Any = None, *, memory: int | None = None, progress: bool = False
    ) -> AdaptedModel:
        """Return a model that also knows these rows, as if they had been in ``data``. This one is unchanged.

        It keeps a random sample of a fixed size, so it can go on learning without end. Each call fits the
        model anew, so give it many rows at once.

        Parameters
        ----------
        X : array-like, frame, list of dicts, or iterator
            The rows, which may have holes. An iterator yields blocks of them, or pairs ``(X, y)``.
        y : array-like, optional
            Their labels or values.
        memory : int, optional
            Lets old rows fade: one that came so many rows ago counts for a third of a new one. At least 500.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        AdaptedModel
            A calibration is made again from its held-out rows. Without those it ends, with a warning.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> rtbe.adapt(SVC().fit(X[::2], y[::2])).learn(X[1::2]).predict([[5.1, None, 1.4, None]])
        array([0])
        """
        from .learning import taught

        recipe, each = self._predictor.recipe, taught(self._recipes(), X, y, memory, progress)
        if isinstance(recipe, Recipe):
            return AdaptedModel(Predictor(each[0]))
        return AdaptedModel(Outputs(recipe._replace(outputs=each)))

    def calibrate(self, X: Any, y: Any = None) -> AdaptedModel:
        """Return a model whose probabilities and risk are corrected by held-out rows. This one is unchanged.

        Its labels stay the same. It keeps the rows in memory, for sets, intervals and limits under new masks.
        A saved file does not.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            A few hundred rows that are like those to come, and that are neither training rows nor in
            ``data``. They may have holes.
        y : array-like, optional
            Their labels or values. Without them, "right" means the source's answer on the complete row.

        Returns
        -------
        AdaptedModel
            It also has `predict_set` and `risk_limit`, or `predict_interval`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> model = rtbe.adapt(SVC().fit(X[::2], y[::2])).calibrate(X[1::2], y[1::2])
        >>> model.predict_set([[5.1, None, 1.4, None]])
        array([[ True, False, False]])
        """
        return AdaptedModel(self._predictor.calibrated(*flattened(X, y)))

    @gridded("label")
    def predict_set(
        self, X: Any, coverage: float = 0.9, *, by_class: bool = False, progress: bool = False
    ) -> Any:
        """Return the classes that each row could have. It needs `calibrate`.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        coverage : float, default 0.9
            How often, under any one mask, a row's set holds its true class.
        by_class : bool, default False
            Whether that must hold for the rows of each class alone, rare ones included.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            In the order of `classes_`. A row's label is always in its set.
        """
        found = []
        for predictor in self._each:
            guarantees = predictor.guarantees("predict_set")
            guarantees.check_coverage(coverage, by_class)
            sets = partial(guarantees.conformal.sets, coverage=coverage, by_class=bool(by_class))
            found.append(predictor.over_blanked(X, sets, progress))
        return found if isinstance(self._predictor, Outputs) else found[0]

    @gridded("end")
    def predict_interval(self, X: Any, coverage: float = 0.9, *, progress: bool = False) -> Floats:
        """Return a range for each row's true value. It needs `calibrate`.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        coverage : float, default 0.9
            How often, under any one mask, the range holds the true value.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and the high end.
        """
        found = []
        for predictor in self._each:
            guarantees = predictor.guarantees("predict_interval")
            guarantees.check_coverage(coverage)
            intervals = partial(guarantees.conformal.intervals, coverage=coverage)
            found.append(predictor.over_blanked(X, intervals, progress))
        return np.stack(found, axis=1) if isinstance(self._predictor, Outputs) else found[0]

    def risk_limit(self, error_rate: float, confidence: float = 0.9, *, present: Any = None) -> Any:
        """Return the highest risk to answer at, for an error rate among answered rows. It needs `calibrate`.

        Parameters
        ----------
        error_rate : float
            The most that the rows with ``risk <= limit`` may err.
        confidence : float, default 0.9
            How often, over draws of the held-out rows, that must be true.
        present : sequence or mapping of bool, optional
            A mask as for `for_mask`, for a limit that holds under it, or a table with a mask for each row.
            Without it, the limit is for rows whose holes are like those of the held-out rows, which must then
            have some.

        Returns
        -------
        float, or ndarray of shape (n_rows,)
            The limit. It is minus infinity, which answers no row, where none can be shown to hold.
        """
        predictor = self._one("risk_limit")
        guarantees = predictor.guarantees("risk_limit")
        if np.ndim(present) >= 2:
            return self._risk_limit(present, partial(guarantees.risk_limit, error_rate, confidence))
        mask = None if present is None else read_mask(present, self._inputs)[predictor.inputs.given_columns]
        return guarantees.risk_limit(error_rate, confidence, mask)

    @gridded()
    def novelty(self, X: Any, *, progress: bool = False) -> Floats:
        """Return how odd each row looks. Above 0.99, suspect its units or its sensors.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_rows,)
            The share of ordinary rows that look less odd with as much missing. It is 1 for a row
            with nothing present, and for one far from anything that the model knows.
        """
        predictor = self._one("novelty")
        novelty, encoder = predictor.novelty, predictor.open_encoder

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
            return [novelty(encoder.features(numbers, first_row))]

        return predictor.run(X, task, progress)[0]

    def novelty_one(self, x: Any) -> float:
        """Return one row's `novelty`, far sooner than that would.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        float
            From 0 to 1.
        """
        return self._novelty_of_one(x)

    @cached_property
    def _novelty_of_one(self) -> Callable[[Any], float]:
        return self._one("novelty").novelty.of_one

    @gridded(COLUMNS)
    def complete(self, X: Any, *, progress: bool = False) -> Any:
        """Return the rows with each hole's likeliest value. To answer them, pass the rows with their holes.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows, or one row. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        object
            A copy in the same container, types, units and category names. Present cells are untouched. A hole
            stays in a column that the model ignores, and in a column of documents.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> rtbe.adapt(SVC().fit(X, y)).learn(X).complete([[5.1, 3.5, 1.4, None]])
        [[5.1, 3.5, 1.4, 0.2...]]
        """
        for filler in self._fillers:
            X = filler(X, progress)
        return X

    def explain(self, x: Any) -> Explanation:
        """Return what one row's holes probably were, how much of the risk they cause, and what to fetch.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        Explanation
            It prints readably, shows in a notebook, and draws itself.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> guess = rtbe.adapt(SVC().fit(X, y)).explain([5.1, 3.5, 1.4, None]).guesses[3]
        >>> guess.low < guess.value < guess.high < 1.5
        True
        """
        from .filling import ignored_columns
        from .risk.explanation import explain

        predictor, answer = self._one("explain"), self.answer_one(x)
        fetching = predictor.fetching(predictor.blanked_row(x))
        risks = predictor.answer(NumberRows(fetching.draws))[1] if "risk" in answer else None
        choices = choices_of(fetching.numbers, predictor.inputs, self._options.groups, self._options.costs)
        novelty = float(self.novelty(NumberRows(fetching.numbers))[0])
        return explain(fetching, choices, self._inputs, answer, risks, novelty, ignored_columns(predictor))

    def next_features(self, x: Any, *, error_cost: float | None = None) -> list[Any]:
        """Return one row's missing columns, the one most worth fetching first.

        With ``costs`` the order is by worth for the price, and the list is empty once no likely value of the
        holes would change the answer.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.
        error_cost : float, optional
            What a wrong label costs, in the units of ``costs``; for regression, what a unit of ``std`` does.
            Only what saves more than its price is then listed.

        Returns
        -------
        list
            Names where the model knows names, else indices. A column that belongs to one of `groups`
            appears as that group's name.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> rtbe.adapt(SVC().fit(X, y)).next_features([6.1, None, None, 1.6])
        [2, 1]
        """
        predictor = self._one("next_features")
        if error_cost is not None and not (isinstance(error_cost, Real) and 0 <= error_cost < np.inf):
            raise ValueError(f"error_cost must be a number, 0 or more, not {error_cost!r}.")
        options, numbers = self._options, predictor.blanked_row(x)
        choices = choices_of(numbers, predictor.inputs, options.groups, options.costs)
        if predictor.source.is_sparse:  # it has no completions to try
            choices = by_worth(choices, predictor.source.feature_weights, predictor.inputs)
        elif choices and (options.costs or error_cost is not None):
            choices = predictor.fetching(numbers).worth_the_price(choices, error_cost)
        elif len(choices) > 1 and any(len(choice.columns) > 1 for choice in choices):
            choices = [choice for choice, _ in predictor.fetching(numbers).tried(choices)]
        elif len(choices) > 1:
            choices = predictor.fetching(numbers).by_linear_worth(choices)
        return [choice.name for choice in choices]

    def stream(self, memory: int = 1000, *, step: Any = None, drop_faulty: bool = False) -> Stream:
        """Return a new stream, which answers one machine's rows in time order and learns from them.

        Parameters
        ----------
        memory : int, default 1000
            About how many rows it remembers, at least 32: a row that old counts for a third of a new one.
        step : number or timedelta, optional
            The time from one row to the next, where rows come with times. By default the median of the
            last 15 intervals.
        drop_faulty : bool, default False
            Whether a sensor that is stuck or disagrees counts as missing until it recovers.

        Returns
        -------
        Stream
            It has seen no rows yet. Any number of streams can share this model.
        """
        from .stream import Stream  # most processes make none, and start sooner without it

        return Stream(predictor_of(self, "stream"), memory, step, drop_faulty, self.stream)

    def monitor(self, window: int = 1000, *, baseline: Any = None) -> Monitor:
        """Return a new monitor, which answers rows as this model does and says when they change.

        Parameters
        ----------
        window : int, default 1000
            How many of the latest rows it reports on, at least 50.
        baseline : array-like, frame or list of dicts, optional
            Ordinary rows to compare with, which it does not keep. By default those of ``data`` and `learn`,
            if there were 50, and otherwise its own first window.

        Returns
        -------
        Monitor
            It has counted no rows yet. Any number of monitors can share this model.
        """
        from .monitor import Monitor

        return Monitor(predictor_of(self, "monitor"), window, baseline, self.monitor)

    def for_mask(self, present: Any) -> MaskedModel:
        """Work out one mask now, and return a model for rows that have only its columns.

        Parameters
        ----------
        present : sequence or mapping of bool
            For every column, in order or by name: true where it is present.

        Returns
        -------
        MaskedModel
            Its rows leave the missing columns out altogether.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> import rtbe
        >>> X, y = load_iris(return_X_y=True)
        >>> rtbe.adapt(SVC().fit(X, y)).for_mask([False, False, True, True]).predict([[1.4, 0.2]])
        array([0])
        """
        return mask_view(self._one("for_mask"), present, self.for_mask)

    def for_transform(self, M: Any) -> MaskedModel:
        """Return a model for raw rows that arrive as ``M @ x``, such as images at a lower resolution.

        It needs ``strategy="rtbe"``, and no steps before the SVM but plain scalers.

        Parameters
        ----------
        M : array-like of shape (k, n_columns)
            Any matrix.

        Returns
        -------
        MaskedModel
            Its rows have k values and no holes.
        """
        return transform_view(predictor_of(self, "for_transform"), M, self.for_transform)

    def save(
        self, path: str | os.PathLike[str], *, masks: Iterable[Any] | None = None, keep_rows: bool = False
    ) -> None:
        """Write one versioned, pickle-free file for `rtbe.load`. It holds none of the rows that you gave.

        It does hold the source's support vectors, which are rows of its training set.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an existing one whole.
        masks : list of masks as for `for_mask`, optional
            Those to store results for: sets, intervals and limits, the thresholds of a
            ``false_positive_rate``, and the biases of "rtbe" with ``data``. Any other mask gets the results
            of the smallest that hides as much. By default every mask, if there are at most 1,024, with a
            group as one column. For a calibrated risk alone, ``[]`` will do.
        keep_rows : bool, default False
            Whether the file holds the rows of ``data``, `learn` and `calibrate` as they are, and so serves
            any mask as this model does.
        """
        from ._runtime.files import replacing
        from .storage import saved
        from .withholding import for_file

        self._predictor.require("save")
        recipe, present = (
            self._predictor.recipe,
            None if masks is None else list(read_masks(masks, self._inputs)),
        )
        if not keep_rows:
            each = for_file(self._each, present)
            recipe = each[0] if isinstance(recipe, Recipe) else recipe._replace(outputs=each)
        with replacing(path) as temporary, open(temporary, "wb") as file:
            saved.write(recipe, file)

    def export_c(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        max_flash: int | None = None,
        max_ram: int | None = None,
        rows: Any = None,
        masks: Iterable[Any] | None = None,
        keep_rows: bool = False,
    ) -> Footprint:
        """Write one C99 header that answers as this model does, with no allocation and only libm.

        It needs the default strategy, "average" or "rtbe".

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an existing one whole.
        name : str, optional
            What the C names start with. By default the file's own: "pump.h" defines ``pump_decide``.
        max_flash, max_ram : int, optional
            The bytes that the header may take. A larger model is cut down to fit, which changes some answers.
        rows : array or frame, optional
            Rows that the model was not trained on, to choose the cuts by and to measure their loss on. They
            need no labels, and do not go into the header.
        masks : list of masks as for `for_mask`, optional
            Those to store a rate's thresholds for, and the biases of "rtbe" with ``data``, as for `save`.
        keep_rows : bool, default False
            Whether the header may hold rows of ``data``, as for `save`.

        Returns
        -------
        Footprint
            The header's ``flash`` and ``ram`` in bytes, and what any cuts lost. It prints readably.
        """
        from .export.header import write_header
        from .withholding import for_header

        original = predictor = self._one("export_c")
        if not keep_rows:
            predictor = for_header(original, None if masks is None else list(read_masks(masks, self._inputs)))
        return write_header(original, predictor, path, name, max_flash, max_ram, *flattened(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickled(self._predictor.recipe)

    @gridded(is_lazy=False)
    def _risk_limit(self, present: Any, limit_under: Callable[[Flags], float]) -> Floats:
        masks = read_masks(present, self._inputs)
        limits = np.empty(len(masks))
        for mask, rows in by_mask(masks):
            limits[rows] = limit_under(mask[self._each[0].inputs.given_columns])
        return limits

    @cached_property
    def _fillers(self) -> list[Filler]:
        from .filling import fillers_of

        return fillers_of(self._each)

    def _recipes(self) -> list[Recipe]:
        return [predictor.recipe for predictor in self._each]

    def _one(self, name: str) -> Predictor:
        """For the method of that name, which is for one output."""
        predictor = predictor_of(self, name)
        predictor.require(name)
        return predictor


# It is the compiled methods that help(model.decide) finds.
Engine.predict_one.__doc__ = AdaptedModel.predict_one.__doc__
Engine.decide.__doc__ = AdaptedModel.decide.__doc__


def predictor_of(model: AdaptedModel, what: str = "this", advice: str = USE_AN_OUTPUT) -> Predictor:
    """A model's parts, for the rest of rtbe. They are not public. `what` needs a model of one output."""
    if isinstance(model._predictor, Outputs):
        raise ValueError(f"This model has several outputs, and {what} is for one. {advice}")
    return model._predictor


def recipe_of(model: AdaptedModel) -> Recipe:
    # Pickles of version 2 name this function: it must keep its name and place.
    return predictor_of(model).recipe


def load(path: str | os.PathLike[str]) -> AdaptedModel:
    """Open a model written by `AdaptedModel.save`. It needs only NumPy, and runs no code from the file.

    Parameters
    ----------
    path : str or path
        The saved file.

    Returns
    -------
    AdaptedModel
        It gives the answers of the one that was saved.

    Raises
    ------
    ValueError
        If the file is truncated, altered, too large or from a newer release.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X, y = load_iris(return_X_y=True)
    >>> rtbe.adapt(SVC().fit(X, y)).save("iris.rtbe")
    >>> rtbe.load("iris.rtbe").predict([[5.1, None, 1.4, None]])
    array([0])
    """
    with open(path, "rb") as file:
        return _open(file, os.fspath(path))


def _pickled(recipe: Recipe | Recipes) -> tuple[Any, ...]:
    """Through the file format, so that a pickle outlives changes to these classes."""
    from .storage import saved

    file = io.BytesIO()
    objects = saved.write(recipe, file)
    return _unpickle, (file.getvalue(), objects)


def _unpickle(content: bytes, objects: Any = None) -> AdaptedModel:
    # Pickles name this function: it must keep its name and place.
    return _open(io.BytesIO(content), "The pickled model", objects)


def _open(file: io.BufferedIOBase, name: str, objects: Any = None) -> AdaptedModel:
    from .storage import saved

    with saved.blaming(name):
        read = saved.read(file, objects)
        return AdaptedModel(Predictor(read) if isinstance(read, Recipe) else Outputs(read))

"""`adapt`: from a user's source and options to an adapted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ._runtime.types import Floats
from .catalogue import AVERAGING, CATALOGUE, DEFAULT
from .inputs.labels import read_targets, require_every_class, target_columns
from .inputs.sets import Data, read_features, whole_table
from .model import AdaptedModel
from .monitoring.baseline import Baseline
from .options import DEFAULT_CACHE_BYTES, Options, settle_costs, settle_groups, settle_priors
from .outputs import Outputs
from .predictor import Predictor
from .recipe import Recipe, Recipes
from .scorers.head import Source
from .scorers.trees import Trees


def adapt(
    source: Any,
    *,
    strategy: str = "auto",
    loss: str = "auto",
    missing_values: Any = None,
    absent: str = "error",
    groups: Mapping[Any, Any] | None = None,
    costs: Mapping[Any, float] | None = None,
    data: tuple[Any, Any] | None = None,
    priors: Any = None,
    learned_missing: Any = "auto",
    false_positive_rate: float | None = None,
    dtype: Any = "float64",
    n_jobs: int = 1,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    progress: bool = False,
) -> AdaptedModel:
    """Make a trained model answer rows with holes. The source is left untouched.

    A complete row gets the source's own answer, unless `false_positive_rate` moves the threshold.

    Parameters
    ----------
    source : estimator, path or the result of `read_model`
        A fitted SVM, linear model, booster or forest, alone or inside scikit-learn's pipelines and ensembles;
        a Booster of XGBoost or LightGBM; a model file; or, with `data`, any other fitted classifier,
        regressor or outlier detector.
    strategy : {"auto", "conditional", "average", "rtbe", "project", "zero", "mean", "retrain"}
        How to answer a row with holes. "auto" is "conditional": the source averaged over what the holes
        could have been, with a vote from a second model. "average" has no such vote, "rtbe" is the method
        of Bendale and Boult, and the others are baselines.
    loss : {"auto", "zero_one", "absolute", "squared"}
        The loss behind the mask risk and the biases of "rtbe". "auto" is "zero_one" for classifiers and
        "squared" otherwise.
    missing_values : number, str, list of them, or mapping from a column to one of those, optional
        What means missing besides NaN, such as -9999. It is compared before any scaling.
    absent : {"error", "missing"}
        What a column that a frame or mapping lacks is. By default an error, since it may be a typing
        mistake. A column that is there in another letter case is always an error.
    groups : mapping from a name to columns, optional
        Columns that fail or are fetched together, by name or index.
    costs : mapping from a column or group to a number, optional
        The price of fetching each, for `AdaptedModel.next_features` and `AdaptedModel.explain`. What has no
        price is free.
    data : (X, y) or (X, None), optional
        Rows of the population, which are added to what the source shows of it. They may have
        holes. Labels, if given, must cover every class. The model keeps the rows, but its file does not.
    priors : sequence or mapping from a label to a share, optional
        The classes' real shares, in the order of ``classes_``. They do not change complete rows. By default
        they are counted in `data`, or estimated from the model.
    learned_missing : "auto", list of columns or False
        The columns whose holes go to the source, since it has learned what a hole means there.
    false_positive_rate : float, optional
        A rate to hold under every mask, by moving the threshold. It needs `data`, and two classes or a
        one-class model, whose positives are its alarms.
    dtype : {"float64", "float32"}
        The precision of the kernel. "float32" takes about half the time. Linear kernels ignore it.
    n_jobs : int, default 1
        Threads for a batch; -1 means one for each core.
    cache_bytes : int, default 16 MiB
        The most memory to spend on remembering masks. When it is full, old masks make way. The default
        strategy stores a mask once it comes back, since storing one costs about as much as working it out.
    progress : bool, default False
        Show a progress bar while rows are made from a booster's or a forest's counts.

    Returns
    -------
    AdaptedModel
        For a source with several outputs, its answers have a column for each.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X, y = load_iris(return_X_y=True)
    >>> model = rtbe.adapt(SVC().fit(X, y), missing_values=-9999)
    >>> model.predict([[5.1, -9999, 1.4, -9999]])
    array([0])
    """
    # A process that only loads a model starts sooner without these.
    from .sources.learned import with_learned_missing
    from .sources.reading import as_source, read_source

    if isinstance(source, AdaptedModel):
        raise TypeError("This model is adapted already. Give adapt its source, with all the options.")
    if data is not None and not (isinstance(data, tuple | list) and len(data) == 2):
        raise TypeError(
            f"data must be a pair (X, y), or (X, None) without labels, not {type(data).__name__}."
        )
    X, y = (None, None) if data is None else whole_table(*data[:2])

    def recipe_for(one: Any, targets: Any) -> Recipe:
        parsed = read_source(one, X, missing_values, progress)
        if (inputs := parsed.inputs.with_absent(absent)) is not parsed.inputs:
            parsed = replace(parsed, inputs=inputs)
        name = DEFAULT if strategy == "auto" else strategy
        if isinstance(name, str) and name in CATALOGUE and CATALOGUE[name].needs_kernel:
            parsed = parsed.densified()
        parsed = with_learned_missing(
            parsed, X, learned_missing, name in AVERAGING, false_positive_rate is not None
        )
        inputs, classes = parsed.inputs, parsed.classes
        options = Options(
            strategy=name,
            loss=loss if loss != "auto" else "zero_one" if len(classes) else "squared",
            groups=settle_groups(groups, inputs.given),
            costs=settle_costs(costs),
            priors=settle_priors(priors, classes),
            false_positive_rate=false_positive_rate,
            doubts_learned=isinstance(learned_missing, str),
            dtype=np.dtype(dtype).name if dtype in (float, np.float32, np.float64) else dtype,
            n_jobs=1 if n_jobs is None else n_jobs,
            cache_bytes=cache_bytes,
        )
        # The command line hands a saved model's own Data back, when it changes that model's options.
        if data is None or isinstance(data, Data):
            return Recipe(parsed, options, data)
        read = _with_targets(read_features(X, inputs), targets, parsed)
        return Recipe(parsed, options, read, baseline=Baseline(inputs).add(X))

    source, split = as_source(source), None
    if isinstance(source, Trees) and source.outputs:
        recipes = list(map(recipe_for, source.outputs, target_columns(y, len(source.outputs))))
        return AdaptedModel(Outputs(Recipes(recipes, source.n_classes == 2)))
    if hasattr(source, "fit") and not isinstance(source, type):
        from .sources.several import siblings, split_outputs  # which imports scikit-learn

        split = split_outputs(source, y)
    if split is None:
        return AdaptedModel(Predictor(recipe_for(source, y)))
    columns = target_columns(y, len(split.estimators))
    last = recipe_for(split.estimators[-1], columns[-1])
    if sources := siblings(last.source, split, y):
        recipes = [
            replace(last, source=own, data=last.data and _with_targets(last.data.rows, targets, own))
            for own, targets in zip(sources, columns, strict=True)
        ]
    else:
        recipes = [*map(recipe_for, split.estimators[:-1], columns), last]
    return AdaptedModel(Outputs(Recipes(recipes, split.is_multilabel)))


def _with_targets(rows: Floats, y: Any, source: Source) -> Data:
    if y is None or source.scheme == "one_class":
        return Data(rows, np.full(len(rows), np.nan))
    targets = read_targets(y, len(rows), source.classes)
    if source.n_classes:
        require_every_class(targets, source.classes)
    return Data(rows, targets.astype(float))

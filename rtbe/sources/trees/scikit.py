"""scikit-learn's trees, forests, gradient boostings and IsolationForest -> Forest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._runtime.types import Array, Floats, Indices
from ...inputs.schema import is_missing
from .. import private
from ..refusals import Unsupported
from ..steps import is_a
from .forest import Forest, Nodes, joined, no_sets, of_singles


def read_scikit(estimator: Any) -> Forest | None:
    """None if it is no tree model of scikit-learn's."""
    if is_a(estimator, "BaseDecisionTree"):
        return _averaged(estimator, [estimator], [None])
    if is_a(estimator, "ForestClassifier", "ForestRegressor"):
        return _averaged(estimator, estimator.estimators_, [None] * len(estimator.estimators_))
    if is_a(estimator, "IsolationForest"):
        return _isolating(estimator)
    if is_a(estimator, "BaseBagging") and all(
        is_a(tree, "BaseDecisionTree") for tree in estimator.estimators_
    ):
        return _averaged(estimator, estimator.estimators_, estimator.estimators_features_)
    if is_a(estimator, "BaseGradientBoosting"):
        return _boosted(estimator)
    return _of_histograms(estimator) if is_a(estimator, "BaseHistGradientBoosting") else None


def _nodes(tree: Any, values: Floats, columns: Any = None, first_sum: int = 0) -> Nodes:
    """`columns` are those that the tree was given, if it was not given all."""
    return Nodes(
        tree.children_left,
        tree.children_right,
        tree.feature.clip(0) if columns is None else np.take(columns, tree.feature.clip(0)),
        of_singles(tree.threshold),
        tree.missing_go_to_left > 0,
        tree.n_node_samples[:, np.newaxis].astype(float),
        values,
        np.full(tree.node_count, first_sum),
        no_sets(tree.node_count),
    )


def _forest(estimator: Any, trees: Sequence[Nodes], **fields: Any) -> Forest:
    """Where training has no hole, one goes to the child with more rows, and in a tie to the right."""
    nodes, roots = joined(trees)
    splits = np.flatnonzero(nodes.lefts >= 0)
    sizes = nodes.counts[nodes.lefts[splits], 0], nodes.counts[nodes.rights[splits], 0]
    departs = (nodes.holes_go_left[splits] != (sizes[0] > sizes[1])) | (nodes.thresholds[splits] > 1e300)
    takes_holes = not is_a(estimator, "BaseGradientBoosting")
    holed = frozenset(nodes.columns[splits[departs & takes_holes]].tolist())
    if nodes.counts.shape[1] > 1:
        nodes = nodes._replace(counts=nodes.counts[:, 1:])
    return Forest(
        name=type(estimator).__name__,
        n_columns=estimator.n_features_in_,
        nodes=nodes,
        roots=roots,
        holed=holed | fields.pop("holed", set()),
        takes_holes=takes_holes,
        **fields,
    )


def _averaged(estimator: Any, members: Sequence[Any], subsets: Sequence[Any]) -> Forest:
    n_targets, trees = members[0].n_outputs_, []
    n_classes = int(np.max(estimator.n_classes_)) if is_classifier(estimator) else 0
    for member, columns in zip(members, subsets, strict=True):
        values = member.tree_.value
        if values.shape[2] < n_classes:  # a member of a bag may have met only some classes
            values = values @ np.eye(n_classes)[member.classes_.astype(np.intp)]
        nodes = _nodes(member.tree_, values.reshape(len(values), -1), columns)
        if n_classes and n_targets == 1:
            by_class = member.tree_.weighted_n_node_samples[:, np.newaxis] * nodes.values
            nodes = nodes._replace(counts=np.hstack([nodes.counts, by_class]))
        trees.append(nodes)
    return _forest(
        estimator,
        trees,
        biases=np.zeros(trees[0].values.shape[1]),
        n_classes=n_classes,
        n_targets=n_targets,
        ending="log_shares" if n_classes else "identity",
        scale=1 / len(trees),
    )


def _isolating(estimator: Any) -> Forest:
    trees = []
    for member, columns in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        depths = member.tree_.compute_node_depths() - 1 + _usual_depths(member.tree_.n_node_samples)
        is_whole = len(columns) == estimator.n_features_in_  # it then gives a tree the columns as they are
        trees.append(_nodes(member.tree_, depths[:, np.newaxis], None if is_whole else columns))
    usual = len(trees) * float(_usual_depths(np.array(estimator.max_samples_)))
    # A score of 0 is an inlier.
    offset = float(np.nextafter(-estimator.offset_, np.inf))
    return _forest(
        estimator, trees, biases=np.zeros(1), ending="isolation", scale=1 / (usual or 1), offset=offset
    )


def _usual_depths(sizes: Array) -> Floats:
    """Of a search that fails among so many rows: equation 1 of Liu, Ting and Zhou, "Isolation Forest"."""
    n = np.maximum(sizes, 2)
    return np.where(sizes > 2, 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n, sizes - 1)


def _by_loss(estimator: Any, n_sums: int) -> dict[str, Any]:
    if not isinstance(estimator.loss, str):
        raise Unsupported(
            f"This {type(estimator).__name__} has a loss of its own", "Use one of scikit-learn's"
        )
    if not is_classifier(estimator):
        return {"ending": "exp" if estimator.loss in ("poisson", "gamma") else "identity"}
    return {
        "n_classes": max(n_sums, 2),
        "ending": "sigmoid" if n_sums == 1 else "softmax",
        "steepness": 2.0 if estimator.loss == "exponential" else 1.0,
        "rate": estimator.learning_rate,
    }


def _boosted(estimator: Any) -> Forest:
    start = estimator.init_
    is_constant = is_a(start, "DummyRegressor") or getattr(start, "strategy", None) == "prior"
    if start != "zero" and not is_constant:
        raise Unsupported(f"This {type(estimator).__name__} starts from another model", "Leave init out")
    trees = [
        _nodes(member.tree_, estimator.learning_rate * member.tree_.value[:, 0], first_sum=number)
        for members in estimator.estimators_
        for number, member in enumerate(members)
    ]
    biases = private.boosting_start(estimator)
    return _forest(estimator, trees, biases=biases, **_by_loss(estimator, len(biases)))


def _of_histograms(estimator: Any) -> Forest:
    """Its trees number the columns of categories first."""
    rounds, biases, vocabularies = private.histogram_parts(estimator)
    flags = estimator.is_categorical_
    is_category = np.zeros(estimator.n_features_in_, bool) if flags is None else flags
    columns = np.argsort(~is_category, kind="stable")
    listed = dict(zip(columns.tolist(), (own.tolist() for own in vocabularies), strict=False))
    return _forest(
        estimator,
        [_binned(tree, columns, number) for trees in rounds for number, tree in enumerate(trees)],
        biases=biases,
        categories={i: [value for value in own if not is_missing(value)] for i, own in listed.items()},
        holed={i for i, own in listed.items() if any(map(is_missing, own))},
        unseen="hole",
        **_by_loss(estimator, len(biases)),
    )


def _binned(tree: Any, columns: Indices, first_sum: int) -> Nodes:
    nodes, sets = tree.nodes, no_sets(len(tree.nodes))
    for node in np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]):
        words = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        sets[node] = np.flatnonzero(words[:, np.newaxis] >> np.arange(32) & 1)
    return Nodes(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
        nodes["right"].astype(np.intp),
        columns[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"] > 0,
        nodes["count"][:, np.newaxis].astype(float),
        nodes["value"][:, np.newaxis],
        np.full(len(nodes), first_sum),
        sets,
    )

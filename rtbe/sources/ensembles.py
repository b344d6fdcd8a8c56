"""Fitted ensembles as nodes of a graph. Each ends in a linear model of what its members say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ..scorers.head import Link, Rule, Source
from ..scorers.linear import Linear
from .graph import Graph
from .refusals import Unsupported
from .steps import Features, is_a

Read = Callable[[Any, Features, Graph], Source]
BAGS, STACKS = ("BaggingClassifier", "BaggingRegressor"), ("StackingClassifier", "StackingRegressor")
ENSEMBLES = (*BAGS, *STACKS, "VotingClassifier", "VotingRegressor")
SVM_SLOPE = 1.5  # of the log odds in a typical SVM's margins, for weighing members against each other
MAX_MEMBERS = 1000


def read_ensemble(wrapper: Any, features: Features, graph: Graph, read: Read) -> Source:
    estimators = [estimator for estimator in wrapper.estimators_ if estimator != "drop"]
    name, is_bag = type(wrapper).__name__, is_a(wrapper, *BAGS)
    if len(estimators) > MAX_MEMBERS:
        raise Unsupported(f"This {name} has more than {MAX_MEMBERS:,} members", "Use fewer")
    subsets = wrapper.estimators_features_ if is_bag else [range(len(features))] * len(estimators)
    members = [
        read(estimator, [features[i] for i in subset], graph)
        for estimator, subset in zip(estimators, subsets, strict=True)
    ]
    if is_a(wrapper, *STACKS):
        return _stacked(wrapper, members, features, graph, read)
    weights = np.ones(len(members))
    if getattr(wrapper, "weights", None) is not None:
        weights[:] = [
            w for w, (_, own) in zip(wrapper.weights, wrapper.estimators, strict=True) if own != "drop"
        ]
    if not hasattr(wrapper, "classes_"):
        return _ending(graph, _mean(graph, members, "scores", weights), np.empty(0))

    classes = np.array(wrapper.classes_)
    # A member knows the classes by their indices, and that of a bag may have met only some.
    places = [member.classes.astype(np.intp) for member in members]
    if hasattr(estimators[0], "predict_proba") if is_bag else wrapper.voting == "soft":
        source = averaged(graph, members, classes, places, weights)
    else:
        votes = _votes(graph, members, weights, places, len(classes))
        # A member's margins count by the log odds that they stand for.
        slopes = _slopes(members)
        margins = _mean(graph, members, "margins", weights * slopes, places, len(classes))
        source = _ending(graph, graph.add("won_by", votes + margins), classes)
        source = replace(source, slope=float(weights @ slopes / weights.sum()))
        if is_bag:
            graph.shown[source.inputs.features[0].column, "probabilities"] = votes
    if is_bag and hasattr(wrapper, "decision_function"):
        if {member.n_decisions for member in members} != {source.n_decisions}:
            raise Unsupported(
                f"The members of {name} do not each give one score for each class",
                'Use decision_function_shape="ovr", and samples that hold every class',
            )
        graph.shown[source.inputs.features[0].column, "decisions"] = _mean(
            graph, members, "decisions", weights
        )
    return source


def _slopes(members: Sequence[Source]) -> Floats:
    return np.array([member.known_slope or SVM_SLOPE for member in members])


def _votes(
    graph: Graph, members: Sequence[Source], weights: Floats, places: Sequence[Indices], n_classes: int
) -> Features:
    """Each class's share of the votes. Where the source's own rounding settles ties, the winner has all."""
    if (weights < 0).any() or not weights.any():
        raise Unsupported("The votes have a negative weight, or only zeros", "Give them positive weights")
    if (weights % 1 == 0).all() and weights.sum() <= MAX_MEMBERS:  # shares that any float tells apart
        return _mean(graph, members, "label", weights, places, n_classes)
    labels = [feature for member in members for feature in graph.answers(member, "label")]
    return graph.add("elected", labels, members[0], np.r_[weights.repeat(n_classes), 0][np.newaxis])


def averaged(
    graph: Graph, members: Sequence[Source], classes: Array, places: Sequence[Indices], weights: Floats
) -> Source:
    """The classifier whose probabilities are the mean of its members'."""
    return _of_probabilities(
        graph, _mean(graph, members, "probabilities", weights, places, len(classes)), classes
    )


def _of_probabilities(graph: Graph, shares: Features, classes: Array) -> Source:
    link = Link("sigmoid", (-1.0,), (0.0,)) if len(classes) == 2 else Link("temperature", (1.0,), (0.0,))
    return replace(_ending(graph, graph.add("log_odds", shares), classes), link=link, rule=Rule("likeliest"))


def of_decisions(source: Source, graph: Graph) -> Source:
    """The classifier whose scores are what an ensemble's decision_function shows."""
    # Through a map, so that none of the ensemble's other answers passes for this one's.
    ending = _ending(graph, _mean(graph, [source], "decisions", np.ones(1)), source.classes)
    return replace(ending, weights=ending.sign * ending.weights)


def of_shares(source: Source, graph: Graph) -> Source:
    """The classifier whose decision_function is what another's predict_proba shows."""
    ending = _ending(graph, graph.answers(source, "probabilities")[source.n_classes == 2 :], source.classes)
    return replace(ending, weights=ending.sign * ending.weights)


def side_by_side(wrapper: Any, members: Sequence[Source], graph: Graph, is_rest: bool, rule: Rule) -> Source:
    """One against the rest, or one against one, of two-class models that make no single machine."""
    first, classes = wrapper.estimators_[0], np.array(wrapper.classes_)
    shares: Features = []
    if hasattr(wrapper, "predict_proba"):
        shares = graph.add("l1", [graph.answers(member, "probabilities")[1] for member in members])
    if not hasattr(first, "decision_function"):
        if not shares:
            raise Unsupported(
                f"{type(wrapper).__name__} holds models that give no scores", "Wrap the SVM itself"
            )
        return _of_probabilities(graph, shares, classes)
    scores = [graph.answers(member, "decisions")[0] for member in members]
    slope = float(_slopes(members).mean())
    source = _ending(graph, scores, classes, "rest" if is_rest else "pairs")
    if not is_rest:  # each is positive for its second class
        return replace(source, weights=-source.weights, rule=rule, sign=-1, shows_votes=True, slope=slope)
    if shares:
        graph.shown[scores[0].column, "probabilities"] = shares
    return replace(source, rule=rule, slope=2 * slope)  # a pair's margins are twice its score apart


def _stacked(wrapper: Any, members: Sequence[Source], features: Features, graph: Graph, read: Read) -> Source:
    said: Features = []
    methods = [method for method in wrapper.stack_method_ if method != "drop"]
    for member, method in zip(members, methods, strict=True):
        if method == "predict_proba":
            said += graph.answers(member, "probabilities")[member.n_classes == 2 :]
        elif method == "predict" and member.n_classes:
            said += graph.add(
                "map", graph.answers(member, "label"), matrix=np.r_[member.classes, 0.0][np.newaxis]
            )
        else:
            said += graph.answers(member, "decisions")
    final = read(wrapper.final_estimator_, said + (features if wrapper.passthrough else []), graph)
    return replace(final, classes=np.array(wrapper.classes_)) if final.n_classes else final


def _mean(
    graph: Graph,
    members: Sequence[Source],
    action: str,
    weights: Floats,
    places: Sequence[Indices] | None = None,
    width: int = 0,
) -> Features:
    """The weighted mean of one kind of answer. `places` says where each member's values go among `width`."""
    answers = [graph.answers(member, action) for member in members]
    identity = np.eye(width or len(answers[0]))
    blocks = [weight * identity[:, places[i] if places else slice(None)] for i, weight in enumerate(weights)]
    matrix = np.hstack([*blocks, np.zeros((len(identity), 1))]) / weights.sum()
    return graph.add("map", [feature for own in answers for feature in own], matrix=matrix)


def _ending(graph: Graph, scores: Features, classes: Array, scheme: str | None = None) -> Linear:
    """The model whose scores are these values."""
    scheme = scheme or {0: "regression", 2: "pairs"}.get(len(classes), "rest")
    return Linear(
        inputs=graph.inputs(scores),
        scheme=scheme,
        classes=classes,
        class_weights=np.ones(len(classes)),
        rule=Rule("largest" if scheme == "rest" else "vote"),
        sign=-1 if len(classes) == 2 else 1,
        weights=np.eye(len(scores)),
        biases=np.zeros(len(scores)),
    )

"""A source with trees in it -> the same with rows that match their counts, and with its learned holes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..._runtime.types import Floats
from ...scorers.head import Records, Source
from ...scorers.trees import Trees
from .rows import matched_rows

if TYPE_CHECKING:
    from ..graph import Graph


def with_matched_rows(source: Source, graph: Graph | None, progress: bool) -> Source:
    """`source` is the trees themselves, or what the graph came to."""
    if graph is None or isinstance(source, Trees):
        assert isinstance(source, Trees)
        members, rows = [source], _filled(source, progress)
        source = replace(source, counts=None)
    else:
        members = [n.part for n in graph.nodes if n.action == "scores" and isinstance(n.part, Trees)]
        rows = _lifted(source, graph, members, progress)
    inputs = source.inputs
    flagged = {
        m.inputs.features[flag].column for m in members for flag in m.slots[:, 2].tolist() if flag >= 0
    }
    features = list(inputs.features)
    for column in flagged.intersection(range(inputs.n_given)):
        own = np.flatnonzero(inputs.feature_columns == column)
        flag = own[inputs.indicators[own]][0]
        is_hole = rows[:, flag] > rows[:, flag].min()
        for i in own[~inputs.indicators[own]].tolist():
            if not features[i].has_fill:  # the trees look only at the flag, so an ordinary value serves best
                features[i] = features[i]._replace(fill=float(np.nan_to_num(_usual(rows[:, i]))))
            rows[is_hole, i] = features[i].fill
    learned = flagged.union(inputs.feature_columns[inputs.learned].tolist())
    inputs = replace(inputs, features=tuple(features)).with_learned(learned)
    return replace(source, inputs=inputs, kept=Records(rows, are_from_counts=True))


def _filled(trees: Trees, progress: bool) -> Floats:
    rows = matched_rows(trees, progress)
    return np.where(np.isnan(rows), [_usual(column) for column in rows.T], rows)


def _usual(values: Floats) -> float:
    known = np.sort(values[~np.isnan(values)])
    return float(known[len(known) // 2]) if len(known) else 0.0


def _lifted(source: Source, graph: Graph, members: list[Trees], progress: bool) -> Floats:
    """Those of the member with the most nodes. Others count only for the features that it does not read."""
    from ..lifting import Lifting  # which imports scikit-learn

    lifting, wanted = None, set(source.inputs.feature_columns.tolist())
    # What a stack's last model reads may tell nothing of the user's columns, so it comes last.
    for member in sorted(
        members, key=lambda m: (not wanted & set(m.inputs.feature_columns), -len(m.children))
    ):
        if lifting is None or wanted.intersection(member.inputs.feature_columns.tolist()):
            made = _filled(member, progress)
            lifting = lifting or Lifting(graph, source.inputs, len(made), np.random.default_rng(0))
            rows = lifting.rows(
                list(member.inputs.features), np.resize(made, (lifting.n_rows, made.shape[1]))
            )
            wanted = set(source.inputs.feature_columns[np.isnan(rows[0])].tolist())
    return rows

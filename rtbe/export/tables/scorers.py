"""What kernel.h.in, trees.h.in, decision.h.in and circuit.h.in read: from features to scores and labels."""

from __future__ import annotations

from typing import cast

import numpy as np

from ..._runtime.errors import Argument, InputError
from ..._runtime.types import Floats
from ...inputs.schema import ABSENT
from ...predictor import Predictor
from ...scorers._kernel import LEAST_VALUE, RELATIVE_ERROR
from ...scorers.composite import OF_SCORES, Composite
from ...scorers.head import ABOVE_ZERO, Head, Link, Source
from ...scorers.linear import Linear
from ...scorers.machine import Machine
from ...scorers.sparse import SparseMachine
from ...scorers.trees import Trees
from ..c_source import WORD, CSource
from ..packing import WEIGHT_BITS

UNSCALED = (0, 1, -np.inf, np.inf)
TREE_INDICES = ("slots", "roots", "children", "tests")


def declare(c: CSource, predictor: Predictor) -> None:
    source, decision, fitted = predictor.source, predictor.parts.decision, predictor.parts.fitted
    c.code("\n/* From features to scores, and from those to a label. */")
    c.define(N_CLASSES=source.n_classes, N_OUTPUTS=source.n_outputs, N_DECISIONS=source.n_decisions)
    c.define(IS_REGRESSION=predictor.labels is None)
    c.define(RELATIVE_ERROR=RELATIVE_ERROR[c.dtype], LEAST_VALUE=LEAST_VALUE[c.dtype])
    c.work(scores=source.n_outputs, probabilities=source.n_classes, spare=source.n_classes)
    if isinstance(source, Composite):
        _stages(c, source, shows_own=predictor.rate_limit is None)
    else:
        c.define(N_STAGES=0, DECISIONS_AT=0)
        if isinstance(source, Trees):
            _trees(c, "forest", source)
        else:
            _scorer(c, "svm", source)
    # The risk does not come from the source's own probabilities, so only a label can need them.
    link = source.link if decision.needs_probabilities else Link()
    _head(c, "own_head", source, link, decision.slope, fitted["offsets"])
    if predictor.labels is not None:
        c.texts("labels", map(str, predictor.labels.tolist()))


def _scorer(c: CSource, name: str, source: Source) -> str:
    if isinstance(source, Linear):
        return _affine(c, name, source.weights, source.biases)
    machine = cast("Machine", source)
    if machine.kernel == "linear":
        return _affine(c, name, _normals(machine), machine.biases)
    vectors = machine.vectors if isinstance(machine, SparseMachine) else machine.support_vectors
    return c.record(
        "machine",
        name,
        float(machine.coef0),
        c.choice("KERNEL", machine.kernel),
        machine.degree,
        machine.n_outputs,
        len(machine.segment_sizes),
        "&" + c.table(f"{name}_vectors", vectors),
        "&" + c.table(f"{name}_weights", machine.weights.T, WEIGHT_BITS),
        c.reals(f"{name}_biases", machine.biases),
        c.reals(f"{name}_gammas", machine.segment_gammas),
        c.indices(f"{name}_starts", [0, *np.cumsum(machine.segment_sizes)], WORD),
        c.indices(f"{name}_outputs", machine.segment_outputs.ravel(), WORD),
    )


def _trees(c: CSource, name: str, trees: Trees) -> str:
    """A threshold is rounded down, so that each value which the header's type can hold keeps its side."""
    largest = np.finfo(c.dtype).max
    thresholds = trees.thresholds.clip(-largest, largest).astype(c.dtype)
    thresholds = np.where(thresholds > trees.thresholds, np.nextafter(thresholds, -largest), thresholds)
    if c.is_single and len(trees.sets) > 1 << 24:
        raise InputError(
            "A float cannot tell so many sets of categories apart. Pass ", Argument("dtype", "float64"), "."
        )
    c.work(leaf_sums=len(trees.biases))
    return c.record(
        "trees",
        name,
        *(trees.scale, trees.offset, c.choice("ENDING", trees.ending)),
        *(len(trees.roots), len(trees.biases), trees.leaves.shape[1], trees.is_single),
        *(c.indices(f"{name}_{key}", getattr(trees, key).ravel(), WORD) for key in TREE_INDICES),
        c.indices(f"{name}_leaf_sums", trees.leaf_sums, 2),
        c.indices(f"{name}_sets", trees.sets, 1),
        c.reals(f"{name}_blanks", np.where(trees.blanks == ABSENT, np.nan, trees.blanks)),  # no row is sparse
        c.reals(f"{name}_thresholds", thresholds),
        c.reals(f"{name}_leaves", trees.leaves.ravel()),
        c.reals(f"{name}_biases", trees.biases),
    )


def _affine(c: CSource, name: str, weights: Floats, biases: Floats) -> str:
    vectors, offsets = c.table(f"{name}_vectors", weights, WEIGHT_BITS), c.reals(f"{name}_biases", biases)
    kernel = c.choice("KERNEL", "linear")
    return c.record(
        "machine", name, 0.0, kernel, 0, len(biases), 0, f"&{vectors}", None, offsets, *[None] * 3
    )


def _normals(machine: Machine) -> Floats:
    if not isinstance(machine, SparseMachine):
        return machine.linear_weights()
    vectors = machine.vectors
    normals = np.zeros((machine.n_outputs, vectors.width))
    outputs = np.repeat(machine.segment_outputs, machine.segment_sizes, axis=0)[vectors.owners].T
    np.add.at(normals, (outputs, vectors.indices), machine.weights[:, vectors.owners] * vectors.values)
    return normals


def _head(
    c: CSource, name: str, head: Head, link: Link, slope: float = 1.0, offsets: Floats | float = 0.0
) -> str:
    rule, n = head.rule, head.n_classes
    c.work(pairs=max(n * (n + 1), 8) if link.kind.startswith("coupled") else 1)
    curves: list[str | None] = [None] * 3
    if link.curves:
        x = c.reals(f"{name}_x", c.starts(f"{name}_starts", (x for x, _ in link.curves), WORD))
        curves = [
            x,
            c.reals(f"{name}_y", np.concatenate([y for _, y in link.curves])),
            f"model_{name}_starts",
        ]
    # A processor may take a subnormal number for 0.
    threshold = np.finfo(c.dtype).tiny if rule.threshold == ABOVE_ZERO else rule.threshold
    return c.record(
        "head",
        name,
        float(threshold),
        float(slope),
        n,
        c.choice("RULE", rule.kind),
        c.choice("LINK", link.kind),
        rule.positive,
        head.sign,
        head.scheme == "pairs",
        head.shows_votes,
        c.reals(f"{name}_offsets", np.broadcast_to(offsets, n)),
        c.reals(f"{name}_link_slopes", link.slopes) if link.slopes else None,
        c.reals(f"{name}_link_offsets", link.offsets) if link.slopes else None,
        *curves,
    )


def _as_three_floats(values: Floats) -> Floats:
    """Three lines of float32 whose sum is exactly the values, once a power of two has brought them near 1."""
    rest, lines = np.ldexp(values, -np.frexp(values.max())[1]), np.zeros((3, len(values)))
    for line in lines:
        line[:] = rest.astype(np.float32)
        rest = rest - line
    return lines


def _stages(c: CSource, composite: Composite, shows_own: bool) -> None:
    """With `shows_own`, a complete row's decisions are those of the stage that says so."""
    starts = np.cumsum([len(composite.inputs.features), *composite.widths])
    shown = composite.decisions_stage
    c.define(DECISIONS_AT=starts[shown] if shows_own and shown >= 0 else 0)
    c.define(N_STAGES=len(composite.stages), VOTE_TIE=1e-6 if c.is_single else 1e-12)
    c.work(tape=int(starts[-1]), read=max(len(stage.reads) for stage in composite.stages))
    judged = sorted({stage.part for stage in composite.stages if stage.action in OF_SCORES})
    parts = composite.parts
    heads = {part: "&" + _head(c, f"part{part}_head", parts[part], parts[part].link) for part in judged}
    records = []
    for i, (step, width) in enumerate(zip(composite.stages, composite.widths, strict=True)):
        machine, trees, scaling = None, None, step.scaling.T
        if step.action == "scores" and isinstance(own := parts[step.part], Trees):
            trees = "&" + _trees(c, f"part{step.part}", own)
        elif step.action == "scores":
            machine = "&" + _scorer(c, f"part{step.part}", parts[step.part])
        elif step.action == "map":
            machine = "&" + _affine(c, f"stage{i}_map", step.matrix[:, :-1], step.matrix[:, -1])
        elif step.action == "elected":
            machine = "&" + _affine(c, f"stage{i}_votes", _as_three_floats(step.matrix[0, :-1]), np.zeros(3))
        records.append(
            (
                c.choice("ACTION", step.action),
                len(step.reads),
                width,
                c.indices(f"stage{i}_reads", step.reads, WORD),
                None if (scaling == UNSCALED).all() else c.reals(f"stage{i}_scaling", scaling.ravel()),
                machine,
                heads[step.part] if step.action in OF_SCORES else None,
                trees,
            )
        )
    c.records("stage", "stages", records)

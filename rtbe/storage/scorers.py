"""How each kind of scorer goes into a saved file and comes out again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from ..inputs.containers import Cells, Container
from ..inputs.schema import MAX_FEATURES, Inputs
from ..inputs.text import CalledVectoriser
from ..scorers.black_box import BlackBox, Domain, Slot
from ..scorers.composite import Composite, Stage
from ..scorers.head import Source
from ..scorers.linear import Linear
from ..scorers.machine import Machine
from ..scorers.sparse import SparseMachine, SparseRows
from .heads import exactly, read_head, write_head

KERNEL_SETTINGS = {"kernel": str, "degree": int, "coef0": float, "cost": float, "n_training_rows": int}
KERNEL_FLOATS = ("support_vectors", "weights", "biases", "segment_gammas")
KERNEL_INDICES = ("segment_sizes", "segment_outputs", "support_classes")
SPARSE_ARRAYS = ("starts", "indices", "values")
SHOWN = ("decisions_stage", "probabilities_stage")
CALLED = ("column", "n_hashed", "steps", "frame", "takes_table", "blank")
CALLBACK_SETTINGS = ("method", "shows_scores", "least_probability", "overrules_scores")


class Stored(NamedTuple):
    settings: dict[str, Any]  # as JSON
    arrays: dict[str, Array]
    objects: dict[str, Any] | None = None  # beside the file, in a pickle; none is of a class of rtbe's


class Codec(NamedTuple):
    store: Callable[[Any], Stored]
    restore: Callable[..., Source]  # from what was stored, and the fields that every Source has


def _store_machine(machine: Machine) -> Stored:
    return Stored(
        {name: getattr(machine, name) for name in KERNEL_SETTINGS},
        {name: getattr(machine, name) for name in KERNEL_FLOATS + KERNEL_INDICES},
    )


def _restore_machine(stored: Stored, form: type[Machine] = Machine, **fields: Any) -> Machine:
    fields |= {name: exactly(kind, stored.settings[name]) for name, kind in KERNEL_SETTINGS.items()}
    fields |= {n: stored.arrays[n].astype(np.float64, casting="equiv", copy=False) for n in KERNEL_FLOATS}
    fields |= {name: _indices(stored.arrays[name]) for name in KERNEL_INDICES}
    return form(**fields)


def _store_sparse(machine: SparseMachine) -> Stored:
    settings, arrays, _ = _store_machine(machine)
    return Stored(settings, arrays | {name: getattr(machine.vectors, name) for name in SPARSE_ARRAYS})


def _restore_sparse(stored: Stored, **fields: Any) -> Machine:
    starts, indices, values = (stored.arrays[name] for name in SPARSE_ARRAYS)
    vectors = SparseRows(_indices(starts), _indices(indices), values, len(fields["inputs"].features))
    return _restore_machine(stored, SparseMachine, vectors=vectors, **fields)


def _store_linear(model: Linear) -> Stored:
    return Stored({}, {"weights": model.weights, "biases": model.biases})


def _restore_linear(stored: Stored, **fields: Any) -> Linear:
    return Linear(weights=stored.arrays["weights"], biases=stored.arrays["biases"], **fields)


def _store_composite(model: Composite) -> Stored:
    parts, stages = [], model.stages
    arrays = {
        "reads": np.concatenate([stage.reads for stage in stages]),
        "scaling": np.hstack([stage.scaling for stage in stages]),
        "matrices": np.concatenate([stage.matrix.ravel() for stage in stages]),
    }
    for number, part in enumerate(model.parts):
        settings, own, _ = CODECS[part.scorer_kind].store(part)
        head = write_head(part, part.classes)
        parts.append({"scorer": settings | {"kind": part.scorer_kind}, "head": head})
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    listed = [[stage.action, stage.part, len(stage.reads), len(stage.matrix)] for stage in stages]
    return Stored({"parts": parts, "stages": listed} | {name: getattr(model, name) for name in SHOWN}, arrays)


def _restore_composite(stored: Stored, **fields: Any) -> Composite:
    (settings, arrays, _), stages, first_read, first_value = stored, [], 0, 0
    for action, part, n_reads, n_rows in settings["stages"]:
        reads, size = slice(first_read, first_read + n_reads), n_rows * (n_reads + 1)
        matrix = arrays["matrices"][first_value : first_value + size].reshape(n_rows, n_reads + 1)
        taps = _indices(arrays["reads"][reads]), arrays["scaling"][:, reads]
        stages.append(Stage(exactly(str, action), *taps, exactly(int, part), matrix))
        first_read, first_value = reads.stop, first_value + size
    widths = {stage.part: len(stage.reads) for stage in stages if stage.action == "scores"}
    plain = {width: Inputs.plain(width) for width in set(widths.values()) if width <= MAX_FEATURES}
    parts = []
    for number, entry in enumerate(settings["parts"]):
        if (kind := entry["scorer"]["kind"]) in ("composite", "callback"):
            raise ValueError("one of its parts is of a kind that no part has")
        own = {name.partition(".")[2]: a for name, a in arrays.items() if name.startswith(f"{number}.")}
        head = read_head(entry["head"])
        head |= {"inputs": plain[widths[number]], "class_weights": np.ones(len(head["classes"]))}
        parts.append(CODECS[kind].restore(Stored(entry["scorer"], own), **head))
    fields |= {name: exactly(int, settings[name]) for name in SHOWN}
    return Composite(parts=tuple(parts), stages=tuple(stages), **fields)


def _indices(array: Array) -> Array:
    return array.astype(np.intp, casting="same_kind")


def _store_black_box(box: BlackBox) -> Stored:
    objects = {
        "estimator": box.estimator,
        "classes": box.classes,
        "slots": [slot._asdict() for slot in box.slots],
        "domains": [domain._asdict() for domain in box.domains],
        "container": (box.container.kind, box.container.names),
        "vectorisers": [{name: getattr(v, name) for name in CALLED} for v in box.inputs.vectorisers],
        "cells": [cells._asdict() for cells in box.container.columns],
    }
    return Stored({name: getattr(box, name) for name in CALLBACK_SETTINGS}, {"zeros": box.zeros}, objects)


def _restore_black_box(stored: Stored, **fields: Any) -> BlackBox:
    if (objects := stored.objects) is None:
        raise ValueError("it is only a part of a pickled model")
    kind, names = objects["container"]
    fields |= {name: stored.settings[name] for name in CALLBACK_SETTINGS} | {"classes": objects["classes"]}
    if called := tuple(CalledVectoriser(**entry) for entry in objects.get("vectorisers", ())):
        fields["inputs"] = replace(fields["inputs"], vectorisers=called)
    return BlackBox(
        estimator=objects["estimator"],
        slots=tuple(Slot(**slot) for slot in objects["slots"]),
        domains=tuple(Domain(**domain) for domain in objects["domains"]),
        container=Container(kind, names, tuple(Cells(**cells) for cells in objects["cells"])),
        zeros=stored.arrays["zeros"],
        **fields,
    )


CODECS = {
    "kernel": Codec(_store_machine, _restore_machine),
    "sparse": Codec(_store_sparse, _restore_sparse),
    "linear": Codec(_store_linear, _restore_linear),
    "composite": Codec(_store_composite, _restore_composite),
    "callback": Codec(_store_black_box, _restore_black_box),
}

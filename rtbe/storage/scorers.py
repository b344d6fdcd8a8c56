"""How each kind of scorer goes into a saved file and comes out again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from ..inputs.containers import Cells, Container
from ..scorers.black_box import BlackBox, Domain, Slot
from ..scorers.head import Source
from ..scorers.machine import Machine

KERNEL_SETTINGS = {"kernel": str, "degree": int, "coef0": float, "cost": float, "n_training_rows": int}
KERNEL_FLOATS = ("support_vectors", "weights", "biases", "segment_gammas")
KERNEL_INDICES = ("segment_sizes", "segment_outputs", "support_classes")
CALLBACK_SETTINGS = ("method", "shows_scores", "least_probability", "overrules_scores")


class Stored(NamedTuple):
    settings: dict[str, Any]  # as JSON
    arrays: dict[str, Array]
    objects: dict[str, Any] | None = None  # beside the file, in a pickle; none is of a class of rtbe's


class Codec(NamedTuple):
    store: Callable[[Any], Stored]
    restore: Callable[..., Source]  # from what was stored, and the fields that every Source has


def exactly(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}, found {value!r:.40}")
    return value


def _store_machine(machine: Machine) -> Stored:
    return Stored(
        {name: getattr(machine, name) for name in KERNEL_SETTINGS},
        {name: getattr(machine, name) for name in KERNEL_FLOATS + KERNEL_INDICES},
    )


def _restore_machine(stored: Stored, **fields: Any) -> Machine:
    fields |= {name: exactly(kind, stored.settings[name]) for name, kind in KERNEL_SETTINGS.items()}
    fields |= {n: stored.arrays[n].astype(np.float64, casting="equiv", copy=False) for n in KERNEL_FLOATS}
    fields |= {name: stored.arrays[name].astype(np.intp, casting="same_kind") for name in KERNEL_INDICES}
    return Machine(**fields)


def _store_black_box(box: BlackBox) -> Stored:
    objects = {
        "estimator": box.estimator,
        "classes": box.classes,
        "slots": [slot._asdict() for slot in box.slots],
        "domains": [domain._asdict() for domain in box.domains],
        "container": (box.container.kind, box.container.names),
        "cells": [cells._asdict() for cells in box.container.columns],
    }
    return Stored({name: getattr(box, name) for name in CALLBACK_SETTINGS}, {"zeros": box.zeros}, objects)


def _restore_black_box(stored: Stored, **fields: Any) -> BlackBox:
    if (objects := stored.objects) is None:
        raise ValueError("it is only a part of a pickled model")
    kind, names = objects["container"]
    fields |= {name: stored.settings[name] for name in CALLBACK_SETTINGS} | {"classes": objects["classes"]}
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
    "callback": Codec(_store_black_box, _restore_black_box),
}

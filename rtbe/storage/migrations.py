"""Older versions of the saved file, rewritten as the current one before anything else reads them."""

from __future__ import annotations

from typing import Any

from .._runtime.types import Array

VERSION = 2
Metadata = dict[str, Any]


def upgrade(metadata: Metadata, arrays: dict[str, Array]) -> None:
    if metadata["version"] == 1:
        _from_version_1(metadata, arrays)


def _from_version_1(metadata: Metadata, arrays: dict[str, Array]) -> None:
    """It held one kernel machine. What its default strategy had learned is learned again."""
    machine = metadata.pop("machine")
    metadata["head"] = {name: machine.pop(name) for name in ("scheme", "sign", "shows_votes")}
    metadata["head"] |= {name: metadata.pop(name) for name in ("classes", "rule", "link")}
    metadata["head"]["predicts_column"] = False
    metadata |= {name: machine.pop(name) for name in ("found", "bypassed")}
    metadata["scorer"] = machine | {"kind": "kernel"}
    metadata.setdefault("first_index", None)
    for name in list(arrays):
        if name.startswith("fitted."):
            del arrays[name]
        elif not name.startswith("data."):
            arrays[f"{'head' if name == 'class_weights' else 'scorer'}.{name}"] = arrays.pop(name)

"""Opens a model with several outputs, as a pickle of version 2 holds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model import AdaptedModel, predictor_of
from ..outputs import Outputs
from ..recipe import Recipes
from ..storage.migrations import STILL_FITTED


def MultiOutputModel(outputs: Sequence[AdaptedModel], is_multilabel: bool, _: object) -> AdaptedModel:
    """Each output has just been opened by itself, and must give up its own completer for the shared one."""
    recipes = [predictor_of(output).recipe for output in outputs]
    recipes = [replace(r, fitted={n: r.fitted[n] for n in STILL_FITTED if n in r.fitted}) for r in recipes]
    return AdaptedModel(Outputs(Recipes(recipes, is_multilabel)))

"""MODEL and the flags of `adapt` and `read_model` -> an adapted model."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from ..adaptation import adapt
from ..inputs.schema import Inputs
from ..model import AdaptedModel, load, predictor_of
from ..options import settle_costs, settle_groups
from ..predictor import Predictor
from ..scorers.head import Source
from ..sources.files.content import opened
from ..sources.files.formats import read_model
from ..sources.files.signatures import is_pickle
from ..sources.reading import as_source, read_source
from ..sources.refusals import NeedsData, Unsupported
from .cells import labels_from
from .layout import Request, column_names, column_of, is_position, with_markers
from .tables import read_labelled

ADVICE = "In Python, save each of its `outputs` to a file of its own."


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """What the user gave. A flag that was not given leaves a saved model's own setting."""

    allow_pickle: bool = False
    reading: dict[str, Any] = field(default_factory=dict)  # arguments of read_model
    settings: dict[str, Any] = field(default_factory=dict)  # those of adapt that need no translation
    missing_values: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    priors: str | None = None
    data: str | None = None
    calibrate: str | None = None
    costs: tuple[str, ...] = ()
    learned_missing: tuple[str, ...] = ()
    no_learned_missing: bool = False

    @property
    def change_the_model(self) -> bool:
        return replace(self, allow_pickle=False, reading={}, calibrate=None) != ModelFlags()

    @property
    def leave_the_answers(self) -> bool:
        settings = {name: own for name, own in self.settings.items() if name not in ("n_jobs", "cache_bytes")}
        return not replace(self, settings=settings, groups=(), costs=()).change_the_model


def open_model(path: str, flags: ModelFlags, request: Request) -> AdaptedModel:
    """`request` says how to read --data."""
    source = _read(path, flags, request)
    model = _adapted(source, flags, request)
    predictor = predictor_of(model, "the command", ADVICE)
    if flags.calibrate:
        is_labelled = request.target is not None and predictor.source.task != "one_class"
        request = replace(request, inputs=predictor.inputs.given)
        X, y, _ = read_labelled(flags.calibrate, request, predictor.classes, is_labelled)
        return model.calibrate(X, y if is_labelled else None)
    if model is source or not isinstance(source, AdaptedModel):
        return model
    old = predictor_of(source).recipe
    if old.held_out:
        return AdaptedModel(Predictor(replace(predictor.recipe, held_out=old.held_out)))
    if old.calibrated and not flags.leave_the_answers:
        raise ValueError(
            f"{path} is calibrated and was saved without its held-out rows, so these flags would end its "
            "guarantees. Give the rows again, with --calibrate."
        )
    return model


def _adapted(source: Any, flags: ModelFlags, request: Request) -> AdaptedModel:
    options: dict[str, Any] = {}
    recipe = None
    if isinstance(source, AdaptedModel):
        if not flags.change_the_model:
            return source
        recipe = predictor_of(source, "the command", ADVICE).recipe
        source = recipe.source
        options = asdict(recipe.options) | {
            "groups": dict(recipe.options.groups),
            "costs": dict(recipe.options.costs),
            "data": recipe.data,
        }
        del options["trusts_source"]
        if not options.pop("doubts_learned"):
            options["learned_missing"] = [i for i, c in enumerate(source.inputs.given.columns) if c.learned]
        options["absent"] = "missing" if any(c.optional for c in source.inputs.given.columns) else "error"
    outline = _outline(source, has_data=bool(flags.data))
    inputs, classes = with_markers(outline.inputs, flags.missing_values), outline.classes
    options |= flags.settings
    if flags.groups:
        options["groups"] = dict(_group(word, inputs) for word in flags.groups)
    if flags.costs:
        options["costs"] = dict(_cost(word, inputs, options.get("groups", {})) for word in flags.costs)
    if flags.learned_missing and flags.no_learned_missing:
        raise ValueError("Give --learned-missing or --no-learned-missing, not both.")
    if flags.learned_missing or flags.no_learned_missing:
        names = column_names(inputs)
        options["learned_missing"] = [column_of(w, names, "--learned-missing") for w in flags.learned_missing]
    if flags.priors:
        options["priors"] = _priors(flags.priors, classes)
    if flags.data:
        request = replace(request, inputs=inputs, finds_text=outline.finds_text)
        is_labelled = outline.is_labelled and request.target is not None
        X, y, _ = read_labelled(flags.data, request, classes, is_labelled)
        options["data"] = X, y if is_labelled else None
    if recipe and flags.leave_the_answers:  # what was learned from rows that are gone cannot be learned again
        settled = replace(
            recipe.options,
            **flags.settings,
            groups=settle_groups(options["groups"], inputs),
            costs=settle_costs(options["costs"]),
        )
        return AdaptedModel(Predictor(replace(recipe, options=settled)))
    markers = {i: list(column.markers) for i, column in enumerate(inputs.columns) if column.markers}
    model = adapt(source, missing_values=markers, **options)
    if recipe is None or flags.data or not recipe.data:
        return model
    new = predictor_of(model).recipe
    fitted = new.fitted if new.options.false_positive_rate is None else {}  # made-up rows hold no rate
    return AdaptedModel(
        Predictor(replace(new, fitted=fitted, history=recipe.history, baseline=recipe.baseline))
    )


class Outline(NamedTuple):
    """What must be known of a source to read --data."""

    inputs: Inputs
    classes: Array
    is_labelled: bool = True
    finds_text: bool = False


def _outline(given: Any, has_data: bool) -> Outline:
    has_several = bool(getattr(given := as_source(given), "outputs", ()))
    if hasattr(given, "fit"):
        from ..sources.several import split_outputs  # scikit-learn is slow to import

        has_several = bool(split_outputs(given, None))
    if has_several:
        raise ValueError(f"This model has several outputs, and the command is for one. {ADVICE}")
    try:
        source = given if isinstance(given, Source) else read_source(given, None, None)
    except NeedsData:
        if not has_data:
            raise
        from sklearn.base import is_outlier_detector

        from ..sources.estimators import read_estimator
        from ..sources.opaque import outline

        try:
            source = read_estimator(given)[0]
        except Unsupported:
            classes = np.asarray(getattr(given, "classes_", ()))
            return Outline(outline(given)[1], classes, not is_outlier_detector(given), finds_text=True)
    return Outline(source.inputs.given, source.classes, source.task != "one_class")


def _read(path: str, flags: ModelFlags, request: Request) -> Any:
    arguments = dict(flags.reading)
    for name in {"scale", "target_scale"} & arguments.keys():
        if kind_of(arguments[name]) == "pickle":
            arguments[name] = _unpickle(arguments[name], flags)
    kind = kind_of(path)
    if kind == "other":
        zero_based = "auto" if request.zero_based is None else request.zero_based
        return read_model(path, **arguments, zero_based=zero_based)  # type: ignore[arg-type]
    scaler = arguments.pop("scale") if kind == "pickle" and hasattr(arguments.get("scale"), "fit") else None
    if arguments:
        given = ", ".join(f"--{name.replace('_', '-')}" for name in arguments)
        raise ValueError(f"{given} is for a LIBSVM model or another program's file, which {path} is not.")
    if kind == "saved":
        return load(path)
    source = _unpickle(path, flags)
    if isinstance(adapted := getattr(source, "model_", None), AdaptedModel):  # as in an RTBEClassifier
        source = adapted
    if scaler is None:
        return source
    if isinstance(source, AdaptedModel):
        raise ValueError(f"--scale is for a model that is not yet adapted, and {path} is adapted.")
    from sklearn.pipeline import make_pipeline

    return make_pipeline(scaler, source)


def _unpickle(path: str, flags: ModelFlags) -> Any:
    if not flags.allow_pickle:
        raise ValueError(
            f"{path} looks like a joblib or pickle file, and loading one runs any code that it holds: "
            "pass --allow-pickle if you trust it."
        )
    import joblib  # slow to import

    try:
        return joblib.load(path)
    except Exception as error:  # a pickle may raise anything
        raise ValueError(f"{path} cannot be unpickled: {error!r:.300}.") from error


def kind_of(path: str) -> str:
    if not os.path.isfile(path):
        return "other"  # only those can come through a pipe
    with opened(path) as content:
        return "saved" if content.start.startswith(b"PK") else "pickle" if is_pickle(content) else "other"


def _group(word: str, inputs: Inputs) -> tuple[str, list[int]]:
    name, equals, listed = word.partition("=")
    if not equals:
        raise ValueError(f"--group takes NAME=COLUMN,COLUMN, not {word!r}.")
    return name, _columns(listed, inputs, "--group")


def _columns(listed: str, inputs: Inputs, flag: str) -> list[int]:
    names = column_names(inputs)
    columns: list[int] = []
    for part in listed.split(","):
        first, dash, last = part.partition("-")
        if dash and is_position(first) and is_position(last) and part not in names:
            columns += range(column_of(first, names, flag), column_of(last, names, flag) + 1)
        else:
            columns.append(column_of(part, names, flag))
    return columns


def masks_of(words: tuple[str, ...], inputs: Inputs) -> list[Array] | None:
    """For --masks, which names the columns that are missing."""
    masks = [np.ones(len(inputs.columns), bool) for _ in words]
    for mask, word in zip(masks, words, strict=True):
        mask[_columns(word, inputs, "--masks") if word else []] = False
    return masks or None


def _cost(word: str, inputs: Inputs, groups: dict[Any, Any]) -> tuple[Any, float]:
    name, _, text = word.rpartition("=")
    try:
        price = float(text)
    except ValueError:
        raise ValueError(f"--cost takes NAME=PRICE, not {word!r}.") from None
    return name if name in groups else inputs.keys[column_of(name, column_names(inputs), "--cost")], price


def _priors(text: str, classes: Array) -> Any:
    """Shares in the order of the classes, or LABEL=SHARE for each."""
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        shares = [float(share) for _, _, share in parts]
    except ValueError:
        raise ValueError(f"--priors takes SHARE,SHARE or LABEL=SHARE,LABEL=SHARE, not {text!r}.") from None
    if not len(classes) or not any(equals for _, equals, _ in parts):
        return np.array(shares)
    labels = labels_from([label for label, _, _ in parts], classes, lambda _: "--priors")
    return dict(zip(labels.tolist(), shares, strict=True))

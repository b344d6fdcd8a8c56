"""Which task, strategy and scorer can do what. Errors and the reference's table both come from here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ._runtime.errors import Argument, InputError, Part
from .catalogue import AVERAGING, CATALOGUE
from .scorers.head import Source

TASKS = {"classification": "classifiers", "regression": "regression", "one_class": "one-class models"}
KERNEL, CLASSIFIERS = ("kernel",), ("classification",)
COMPILED = (*KERNEL, "sparse", "linear", "trees", "composite")
SCORERS = (*COMPILED, "callback")
MODELS = {KERNEL: "plain SVMs", COMPILED: "models that rtbe takes apart", SCORERS: "all"}
# What a model of any scorer may be, in words; how to tell; and why that bars some things.
TRAITS: dict[str, tuple[Callable[[Source], object], str]] = {
    "models of text": (lambda source: source.inputs.vectorisers, "A document is no single value."),
    "sparse models": (lambda source: source.is_sparse, "It has no model of how its features vary together."),
    "models that start with a Normalizer and have no data": (
        lambda source: source.inputs.squares,
        "It does not know the columns' units: adapt it with data=(X, None).",
    ),
}
TEXT, SPARSE, UNITLESS = TRAITS


class Capability(NamedTuple):
    """The advice is for those who ask it of another task or another scorer."""

    tasks: tuple[str, ...] = tuple(TASKS)
    strategies: tuple[str, ...] = tuple(CATALOGUE)
    scorers: tuple[str, ...] = SCORERS
    task_advice: str = ""
    scorer_advice: str = ""
    strategy_reason: str = ""
    barred: tuple[str, ...] = ()  # of TRAITS
    is_type_error: bool = False  # a wrong task always is one


_PROBABILITIES = Capability(
    CLASSIFIERS, task_advice="Every model has answer and answer_one, which give a regressor's std."
)
_BY_BIAS = Capability(strategies=("rtbe",), scorers=KERNEL)
_ANY_SCORER = ", ".join(f'"{name}"' for name, entry in CATALOGUE.items() if not entry.needs_kernel)

CAPABILITIES = {
    **{
        f'strategy="{name}"': Capability(
            scorers=KERNEL, scorer_advice=f"It needs support vectors: use one of {_ANY_SCORER}."
        )
        for name, entry in CATALOGUE.items()
        if entry.needs_kernel
    },
    "predict_proba": _PROBABILITIES,
    "risk": _PROBABILITIES,
    "decide": _PROBABILITIES,
    "return_std": Capability(("regression",), task_advice="A classifier has risk and predict_proba."),
    "predict_set": Capability(CLASSIFIERS, task_advice="A regressor has predict_interval."),
    "risk_limit": Capability(CLASSIFIERS),
    "predict_interval": Capability(("regression",), task_advice="A classifier has predict_set."),
    "explain": Capability(barred=(TEXT, SPARSE, UNITLESS)),
    "next_features": Capability(barred=(TEXT, UNITLESS)),
    "complete": Capability(barred=(UNITLESS,)),
    "for_mask": Capability(barred=(TEXT,)),
    "evaluation": Capability(barred=(TEXT,)),
    "bias": _BY_BIAS,
    "for_transform": _BY_BIAS._replace(scorer_advice="Use for_mask.", barred=(TEXT,)),
    "export_c": Capability(
        strategies=(*AVERAGING, "rtbe"),
        scorers=COMPILED,
        scorer_advice="It has no C form: train an SVM or trees to deploy in its place.",
        barred=(TEXT,),
    ),
    "save": Capability(
        scorers=COMPILED,
        scorer_advice="A file holds only an SVM, trees or their like, and never code. Keep it as a pickle.",
    ),
    "RowPredictor": Capability(
        strategies=tuple(name for name, entry in CATALOGUE.items() if entry.is_compiled),
        scorers=COMPILED,
        scorer_advice="It cannot run without Python: call predict_one.",
        strategy_reason=", which cannot run without Python",
        barred=(TEXT,),
        is_type_error=True,
    ),
    "bias_curve": Capability(
        CLASSIFIERS,
        scorers=KERNEL,
        scorer_advice="Biases exist only for SVM classifiers.",
        is_type_error=True,
    ),
}


def refusal(name: str, source: Source, strategy: str) -> Exception | None:
    """Why this model cannot do that. What cannot be mended comes first, so that any advice works."""
    needs = CAPABILITIES.get(name, Capability())
    if source.task not in needs.tasks:
        return TypeError(
            f"{name} is for {_either(TASKS[t] for t in needs.tasks)}. {needs.task_advice}".strip()
        )
    parts: tuple[Part, ...]
    if source.scorer_kind not in needs.scorers:
        parts = (
            f"{name} is for {MODELS[needs.scorers]}, which this is not: {repr(source)[1:-1]}. "
            f"{needs.scorer_advice}".strip(),
        )
    elif trait := next((trait for trait in needs.barred if TRAITS[trait][0](source)), None):
        parts = (f"{name} is not for {trait}. {TRAITS[trait][1]}",)
    elif strategy not in needs.strategies:
        advised = Argument("strategy", needs.strategies[0])
        parts = (
            f'{name} does not work under the strategy "{strategy}"{needs.strategy_reason}. Pass ',
            advised,
            ".",
        )
    else:
        return None
    return TypeError(*InputError(*parts).args) if needs.is_type_error else InputError(*parts)


def require(name: str, source: Source, strategy: str) -> None:
    if (error := refusal(name, source, strategy)) is not None:
        raise error


def as_markdown() -> str:
    """The table in docs/api.md."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for name, needs in CAPABILITIES.items():
        cells = (
            _listed(needs.tasks, TASKS),
            _listed(needs.strategies, {strategy: f"`{strategy}`" for strategy in CATALOGUE}),
            MODELS[needs.scorers] + (f"; not {_either(needs.barred, 'or')}" if needs.barred else ""),
        )
        rows.setdefault(cells, []).append(f"`{name}`")
    lines = [f"| {', '.join(names)} | {' | '.join(cells)} |" for cells, names in rows.items()]
    return "\n".join(["| | tasks | strategies | models |", "|---|---|---|---|", *lines])


def _either(words: Iterable[str], joint: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {joint} {last}" if others else last


def _listed(chosen: tuple[str, ...], words: dict[str, str]) -> str:
    return "all" if len(chosen) == len(words) else ", ".join(words[key] for key in chosen)

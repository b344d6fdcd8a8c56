"""What XGBoost and LightGBM save -> Forest.

treelite reads the trees. It leaves out the names, the categories, the best iteration and most of what tells
of holes, so those are looked up here. It trusts its input: isolation.py keeps a file from this process.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..._runtime.types import Array, Floats
from ...inputs.schema import MAX_FEATURES
from ...scorers.head import MAX_CLASSES, require
from ..refusals import Unsupported
from .forest import CALL_IT, Forest, Nodes, joined, no_sets, of_singles

ENDINGS = {
    "identity": "identity",
    "exponential": "exp",
    "logarithm_one_plus_exp": "softplus",
    "hinge": "hinge",
    "sigmoid": "sigmoid",
    "multiclass_ova": "sigmoid",
    "softmax": "softmax",
    "max_index": "softmax",
    "signed_square": "signed_square",
}
SET_SPLIT = 2  # treelite's type of such a node
# Bits of LightGBM's decision_type: where a split sends a hole, and what it takes for one.
HOLES_GO_LEFT, ZERO_IS_HOLE, NAN_IS_HOLE = 2, 4, 8
ZERO = float(np.float32(1e-35))  # LightGBM reads as 0 whatever is no further from it


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise Unsupported(f"Reading a booster needs {name}", "Install rtbe's 'trees' extra") from None


def read_xgboost(saved: bytes, stops_at_best: bool | None = None) -> Forest:
    """From JSON or UBJSON. As in XGBoost, an estimator's file stops at its best iteration, and no other."""
    document = (
        library("ubjson").loadb(saved, no_bytes=True) if re.match(rb"\{[LlIiU]", saved) else json.loads(saved)
    )
    learner = document["learner"]
    booster, attributes = learner["gradient_booster"], learner.get("attributes", {})
    if booster["name"] == "gblinear":
        raise Unsupported("This XGBoost model is linear, and has no trees", CALL_IT)
    model = booster.get("gbtree", booster)["model"]
    encoders = model.pop("cats", {}).get("enc")  # which treelite refuses
    n_trees = len(model["trees"])
    if "best_iteration" in attributes and (
        "scikit_learn" in attributes if stops_at_best is None else stops_at_best
    ):
        n_rounds, ends = int(attributes["best_iteration"]) + 1, model.get("iteration_indptr")
        n_parallel = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        n_trees = ends[n_rounds] if ends else n_rounds * n_parallel * (max(model["tree_info"]) + 1)
    parsed = library("treelite").frontend.from_xgboost_json(json.dumps(document), allow_unknown_field=True)
    forest, objective = _forest(parsed, "XGBoost", n_trees), learner["objective"]
    nodes, name = forest.nodes, objective["name"]
    kinds = {i for i, kind in enumerate(learner.get("feature_types", ())) if kind == "c"}
    weight = float(objective.get("reg_loss_param", {}).get("scale_pos_weight", 1))
    is_regressor = '"regressor"' in attributes.get("scikit_learn", "")
    return replace(
        forest,
        nodes=nodes._replace(thresholds=of_singles(nodes.thresholds, is_strict=True)),
        n_classes=forest.n_classes or 2 * (name in ("binary:logistic", "binary:hinge") and not is_regressor),
        hessian="logistic" if re.search("logi|multi", name) else "poisson" if "poisson" in name else "",
        rate=_rate(model["trees"]),
        class_weights=(1.0, weight),
        is_single=True,
        names=learner.get("feature_names") or None,
        holed=_departing(nodes),
        lacks_absent=True,
        categories={**forest.categories, **{i: _encoded(encoders[i]) if encoders else None for i in kinds}},
        sets_go_left=False,
        unseen="error" if encoders else "other",
        needs_pandas_categories=bool(encoders),
    )


def _encoded(encoder: dict[str, Any]) -> list[Any] | None:
    if "offsets" not in encoder:
        return list(encoder["values"])
    text = bytes(value % 256 for value in encoder["values"])
    if not text.isascii():  # it counts their letters, and keeps only so many bytes
        raise Unsupported("XGBoost has cut short the categories that are not ASCII", "Spell them in ASCII")
    return [text[start:stop].decode() for start, stop in pairwise(encoder["offsets"])] or None


def _departing(nodes: Nodes) -> frozenset[int]:
    """The columns whose holes do not all go the usual way.

    Without holes in training they go left at a split on a category. At any other they go right, or under
    tree_method="exact" left: most of the splits whose columns have only one way show which.
    """
    is_set, columns = np.array([own is not None for own in nodes.sets]), nodes.columns
    is_split = nodes.lefts >= 0
    lefts, rights = (
        np.bincount(columns, is_split & ~is_set & way) for way in (nodes.holes_go_left, ~nodes.holes_go_left)
    )
    is_usually_left = is_set | (lefts[rights == 0].sum() > rights[lefts == 0].sum())
    return frozenset(columns[is_split & (nodes.holes_go_left != is_usually_left)].tolist())


def _rate(trees: list[dict[str, Any]]) -> float:
    """The file does not hold the learning rate. A split's gain is from its two leaves' values before it."""
    found = []
    for tree in trees[:20]:
        lefts, rights, values, weights, gains = (
            np.array(tree[name])
            for name in ("left_children", "right_children", "split_conditions", "sum_hessian", "loss_changes")
        )
        last = np.flatnonzero((lefts > 0) & (lefts[lefts] < 0) & (lefts[rights] < 0) & (gains > 0))
        a, b = weights[lefts[last]] + 1, weights[rights[last]] + 1
        found += np.sqrt(
            a * b / (a + b) * (values[lefts[last]] - values[rights[last]]) ** 2 / gains[last]
        ).tolist()
    return float(np.clip(np.median(found or [0.3]), 0, 1)) or 0.3


def read_lightgbm(saved: bytes) -> Forest:
    text = saved.decode("utf-8-sig").replace("\r\n", "\n")
    require(re.search(r"(?m)^end of trees$", text), "it is truncated")

    def entries(key: str) -> list[str]:
        return " ".join(re.findall(rf"(?m)^{key}=(.*)", text)).split()

    def setting(key: str, usual: str) -> str:
        return str([*re.findall(rf"(?m)^\[{key}: (.*)\]$", text), usual][0])

    def with_nan_for_zero(line: re.Match[str]) -> str:
        """treelite forgets which way a hole goes, unless the hole is NaN."""
        kinds = (int(kind) for kind in line[0].split())
        return " ".join(str(k ^ (ZERO_IS_HOLE | NAN_IS_HOLE) if k & ZERO_IS_HOLE else k) for k in kinds)

    with TemporaryDirectory() as folder:  # treelite takes this format only from a file or from LightGBM
        path = Path(folder, "model.txt")
        plain = text.replace("\nis_linear=1", "\nis_linear=0")  # the splits still tell of holes
        path.write_text(re.sub(r"(?m)(?<=^decision_type=).*", with_nan_for_zero, plain), "utf-8")
        forest = _forest(library("treelite").frontend.load_lightgbm_model(path), "LightGBM")
    objective, names, infos = (
        [*entries("objective"), ""][0],
        entries("feature_names"),
        entries("feature_infos"),
    )
    require(len(names) == len(infos) == forest.n_columns, "it does not describe each of its columns")
    columns, kinds = (np.array(entries(key), np.intp) for key in ("split_feature", "decision_type"))
    ranges = [info[1:-1].split(":") if info[0] == "[" else ("nan", "nan") for info in infos]
    coded = [i for i, info in enumerate(infos) if info[0] != "[" and info != "none"]
    require(not coded or "\nend of parameters" in text, "it ends before the names of its categories")
    listed = json.loads([*re.findall(r"(?m)^pandas_categorical:(.*)", text), "null"][0]) or []
    if listed:  # a frame's categories go by their order, and one of them may have had too few values to count
        chosen = re.findall(r"\d+", setting("categorical_feature", ""))
        coded = sorted({*coded, *map(int, chosen)}) if len(coded) < len(listed) else coded
        if len(coded) != len(listed):
            raise Unsupported("This LightGBM model does not tell which columns had which categories", CALL_IT)
    is_zero_a_hole = (kinds & ZERO_IS_HOLE).any()
    if (
        is_zero_a_hole
    ):  # without any in training they go left. A column of 0 and one other value has no such kind.
        holed = columns[(kinds & HOLES_GO_LEFT == 0) | (kinds & ZERO_IS_HOLE == 0)]
    else:
        holed = columns[kinds & NAN_IS_HOLE > 0]
    thresholds = forest.nodes.thresholds
    return replace(
        forest,
        nodes=forest.nodes._replace(
            thresholds=np.where(thresholds == -ZERO, np.nextafter(-ZERO, -1), thresholds)
        ),
        n_classes=forest.n_classes or 2 * (objective == "binary"),
        rate=float(setting("learning_rate", "0.1")) * (forest.scale == 1),
        class_weights=(1.0, float(setting("scale_pos_weight", "1"))),
        names=None if names == [f"Column_{i}" for i in range(len(names))] else names,
        has_linear_leaves=plain != text,
        ranges=np.array(ranges, float),
        holed=frozenset(holed.tolist()),
        marker=0.0 if is_zero_a_hole else np.nan,
        categories={**forest.categories, **dict(zip(coded, listed or [None] * len(coded), strict=True))},
        needs_pandas_categories=bool(listed),
    )


def _forest(model: Any, name: str, n_trees: int | None = None) -> Forest:
    """What treelite tells of the first so many trees."""
    header = model.get_header_accessor().get_field
    n_classes, n_targets = int(header("num_class").max()), int(header("num_target")[0])
    require(0 < model.num_feature <= MAX_FEATURES, f"it has no columns, or more than {MAX_FEATURES:,}")
    require(n_classes * n_targets <= MAX_CLASSES, f"it has more than {MAX_CLASSES:,} classes or targets")
    if header("postprocessor") not in ENDINGS:
        raise Unsupported(f"This {name} model has an objective that rtbe does not know", CALL_IT)
    sums = (header("target_id").clip(0) * n_classes + header("class_id").clip(0))[:n_trees]
    width = int(header("leaf_vector_shape").prod())
    nodes, roots = joined(
        _tree(model.get_tree_accessor(i).get_field, width, own) for i, own in enumerate(sums)
    )
    splits = nodes.lefts >= 0
    require(np.isin(nodes.columns[splits], range(model.num_feature)).all(), "a split reads no column")
    return Forest(
        name=name,
        n_columns=model.num_feature,
        nodes=nodes,
        roots=roots,
        biases=header("base_scores").astype(float),
        n_classes=n_classes * (n_classes > 1),
        n_targets=n_targets,
        ending=ENDINGS[header("postprocessor")],
        scale=n_classes * n_targets / len(roots) if header("average_tree_output")[0] else 1.0,
        steepness=float(str(header("sigmoid_alpha")[0])),  # a float32's shortest digits are the user's own
        categories={
            i: None for i, own in zip(nodes.columns.tolist(), nodes.sets, strict=True) if own is not None
        },
    )


def _tree(field: Any, width: int, first_sum: int) -> Nodes:
    lefts = field("cleft").astype(np.intp)
    values: Floats = field("leaf_value")[:, np.newaxis].astype(float)
    if width > 1:
        values = np.zeros((len(lefts), width))
        values[lefts < 0] = field("leaf_vector")[
            np.c_[field("leaf_vector_begin")[lefts < 0]].astype(int) + np.arange(width)
        ]
    sets: Array = no_sets(len(lefts))
    for node in np.flatnonzero(field("node_type") == SET_SPLIT):
        own = slice(field("category_list_begin")[node], field("category_list_end")[node])
        sets[node] = field("category_list")[own].astype(np.intp)
    counts = max(field("sum_hess"), field("data_count"), key=len)
    return Nodes(
        lefts,
        field("cright").astype(np.intp),
        field("split_index").astype(np.intp).clip(0),
        field("threshold").astype(float),
        field("default_left").astype(bool),
        np.c_[counts if len(counts) == len(lefts) else np.zeros(len(lefts))].astype(float),
        values,
        np.full(len(lefts), first_sum),
        sets,
    )

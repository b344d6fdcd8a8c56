"""LIBLINEAR's model files."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...inputs.schema import MAX_FEATURES
from ...scorers.head import MAX_CLASSES, Link, Source
from ...scorers.linear import squared_loss_slope
from ...scorers.machine import check_size
from .assembly import NO_CLASSES, linear_model, logistic
from .content import Content
from .layout import Layout
from .lines import Header, counted, read_lines

LOGISTIC = ("L2R_LR", "L1R_LR", "L2R_LR_DUAL")
CLASSIFIERS = ("L2R_L2LOSS_SVC_DUAL", "L2R_L2LOSS_SVC", "L2R_L1LOSS_SVC_DUAL", "MCSVM_CS", "L1R_L2LOSS_SVC")
SCHEMES = {
    **dict.fromkeys(CLASSIFIERS + LOGISTIC, "pairs"),
    **dict.fromkeys(("L2R_L2LOSS_SVR", "L2R_L2LOSS_SVR_DUAL", "L2R_L1LOSS_SVR_DUAL"), "regression"),
    "ONECLASS_SVM": "one_class",
}
HEADER_KEYS = {"solver_type", "nr_class", "label", "nr_feature", "bias", "rho"}


def read(content: Content, layout: Layout) -> Source:
    lines = read_lines(content)
    header = Header(content, lines, "LIBLINEAR", HEADER_KEYS, "w")
    solver, width = header.choice("solver_type", SCHEMES), header.count("nr_feature", 0, MAX_FEATURES)
    scheme, (constant,) = SCHEMES[solver], header.numbers("bias", float)
    n_classes = header.count("nr_class", 1, MAX_CLASSES) if scheme == "pairs" else 0
    n_columns = n_classes if n_classes > 2 or solver == "MCSVM_CS" else 1

    # A bias of 0 or more is the value of one more feature, whose weights come last.
    rest = counted(lines, header.end, width + (constant >= 0), "lines of weights", "its header makes them")
    table = np.fromiter((x for line in rest for x in line.numbers(float, n_columns)), float)
    table = table.reshape(-1, n_columns).T
    if n_classes == 2:
        table = table[:1]  # Crammer and Singer's solver writes two columns, but only the first decides
    biases = constant * table[:, width] if constant >= 0 else np.zeros(len(table))
    if scheme == "one_class":
        biases = biases - header.numbers("rho", float)[0]

    used = np.flatnonzero(table[:, :width].any(axis=0)) + 1
    inputs = layout.at_least(content, width, used.tolist(), len(table))
    check_size(len(table), len(inputs.features))
    source = linear_model(
        inputs,
        "rest" if n_classes > 2 else scheme,
        np.pad(table[:, :width], ((0, 0), (0, len(inputs.features) - width))),
        biases,
        np.array(header.labels(n_classes), np.int64) if n_classes else NO_CLASSES,
        link=logistic(n_classes, -1.0 if n_classes == 2 else 1.0) if solver in LOGISTIC else Link(),
        slope=squared_loss_slope(n_classes) if "L2LOSS_SVC" in solver else 0.0,
    )
    return replace(source, found=(f"LIBLINEAR {solver}",))

"""Use a model in every way. A refusal is a ValueError; anything else that goes wrong is a finding."""

import pickle
from contextlib import suppress

import numpy as np

SCALING_FOLLOWS = b"\f\f\f"  # in an input of files.py, between the model and its scaling
N_ROWS = 24  # enough with one mask for the tiled kernel, then a few that go one by one


def rows_for(model):
    """Complete rows, rows that share a mask, rows with masks of their own, and an empty one."""
    rng, columns = np.random.default_rng(0), model._inputs.columns
    rows = rng.uniform(0.1, 2, (N_ROWS, len(columns)))
    missing = rng.random(rows.shape) < 0.4
    missing[:2], missing[2:20], missing[-1] = False, np.arange(len(columns)) % 2 == 0, True
    if any(column.categories for column in columns):
        rows = rows.astype(object)
        for i, column in enumerate(columns):
            if column.categories:
                rows[:, i] = [column.categories[row % len(column.categories)] for row in range(N_ROWS)]
    rows[missing] = np.nan
    return rows


def is_share(values):
    return bool(((values >= -1e-9) & (values <= 1 + 1e-9)).all())


def exercise(model):
    rows = rows_for(model)
    repr(model)
    if hasattr(model, "outputs"):
        with suppress(ValueError):
            assert (model.answer(rows)[1] >= -1e-9).all()
            model.answer_one(rows[2])
        model = pickle.loads(pickle.dumps(model)).outputs[-1]
    with suppress(ValueError):
        assert len(model.predict(rows)) == len(rows)
        assert np.isfinite(model.decision_function(rows)).all()
        model.predict_one(rows[2])
        if hasattr(model, "classes_"):
            assert is_share(model.predict_proba(rows))
            model.decide(rows[2])
        elif model._predictor.labels is None:
            assert (model.predict(rows, return_std=True)[1] >= 0).all()
        assert is_share(model.mask_risk(rows[[0, 2, -1]]))
        model.next_features(rows[2])
        model.for_mask(np.arange(rows.shape[1]) % 2 == 1)
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)

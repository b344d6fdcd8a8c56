"""The service of docs/web-service.md, as its clients meet it."""

import contextlib
import json

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sklearn.datasets import load_wine

import rtbe

from ..test_docs import ROOT, examples

WINES, _ = load_wine(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    namespace = {}
    with contextlib.chdir(tmp_path_factory.mktemp("service")):
        exec("\n".join(examples(ROOT / "docs" / "web-service.md")), namespace)
    return namespace


def post(page, body):
    return TestClient(page["app"]).post("/answer", content=body, headers={"content-type": "application/json"})


def test_a_complete_row_gets_the_sources_label(page):
    labels = [post(page, json.dumps(row)).json()["label"] for row in WINES[::30].to_dict("records")]
    assert labels == page["source"].predict(WINES[::30]).tolist()


def test_nulls_and_absent_keys_are_holes(page):
    given = {"proline": 1200, "alcohol": 13.9}
    (label,), (risk,) = rtbe.adapt(page["source"]).answer([[given.get(name, np.nan) for name in WINES]])
    for row in given, given | {"hue": None}, dict.fromkeys(WINES) | given:
        answer = post(page, json.dumps(row)).json()
        assert (answer["label"], answer["risk"]) == (label, pytest.approx(risk)) and answer["novelty"] < 0.99


@pytest.mark.parametrize("body", ["{}", '{"alcohol": 139}'])
def test_an_empty_row_and_wrong_units_show_in_the_novelty(page, body):
    assert post(page, body).json()["novelty"] == 1


@pytest.mark.parametrize("value", ['"pale"', "[1, 2]", '{"a": 1}', "1e999", "9" * 400], ids=lambda v: v[:8])
def test_a_bad_value_is_the_clients_error_and_names_its_column(page, value):
    response = post(page, f'{{"alcohol": 13, "hue": {value}}}')
    assert response.status_code == 422 and "'hue'" in response.json()["detail"]


def test_a_misspelt_key_is_no_hole(page):
    response = post(page, '{"alcohl": 13}')
    assert response.status_code == 422 and "alcohl" in response.json()["detail"]

import io

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe
from rtbe.cli import commands


class Clinic:
    """A model that knows names and categories, one that knows neither, and rows with holes."""

    def __init__(self):
        rng, n = np.random.default_rng(0), 120
        self.train = pd.DataFrame(
            {
                "age": rng.integers(20, 80, n).astype(float),
                "blood pressure": rng.normal(120, 15, n).round(1),
                "income": rng.normal(3000, 500, n).round(2),
                "delta": rng.normal(0, 1, n).round(3),
                "ward": rng.choice(["north", "süd", "east wing"], n),
            }
        )
        score = self.train["age"] / 20 + self.train["delta"] + (self.train["ward"] == "north")
        self.y = np.where(score > 2.8, "ill", "well")
        steps = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["ward"]), remainder=StandardScaler()
        )
        self.source = make_pipeline(steps, SVC()).fit(self.train, self.y)
        self.named = rtbe.adapt(self.source)
        self.X = self.train.iloc[:, :4].to_numpy()
        self.plain = rtbe.adapt(make_pipeline(StandardScaler(), SVC()).fit(self.X, self.y))
        self.rows = self.train[:30].mask(rng.random((30, 5)) < 0.15)
        self.numbers = self.rows.iloc[:, :4]


@pytest.fixture(scope="session")
def clinic():
    return Clinic()


class Shell:
    def __call__(self, *words, input=""):
        """Standard output of a run that must succeed."""
        assert self._run(words, input) == 0, self.last.stderr
        return self.last.stdout

    def table(self, *words, input=""):
        return pd.read_csv(io.StringIO(self(*words, input=input)))

    def error(self, *words, input=""):
        """Standard error of a run that must fail."""
        assert self._run(words, input) in (1, 2)
        return self.last.stderr

    def _run(self, words, input):
        stream = io.BufferedReader(io.BytesIO(input.encode() if isinstance(input, str) else input))
        self.last = CliRunner().invoke(commands.rtbe, list(map(str, words)), stream, catch_exceptions=False)
        return self.last.exit_code


@pytest.fixture
def shell(clinic, tmp_path, monkeypatch):
    """Runs the command in a folder that holds the clinic's files."""
    monkeypatch.chdir(tmp_path)
    clinic.named.save("named.rtbe")
    clinic.plain.save("plain.rtbe")
    joblib.dump(clinic.source, "source.joblib")
    clinic.rows.to_csv("rows.csv", index=False)
    clinic.train.assign(y=clinic.y).to_csv("train.csv", index=False)
    return Shell()

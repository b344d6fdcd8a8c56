"""The quick part of `python -m bench.gate`: its own cases and measures, on bundled and constructed tables."""

import pytest

gate = pytest.importorskip("bench.gate")

CASES = [
    ("SVC(C=10)", "digits", "none"),
    ("SVC(C=10)", "digits", "200"),
    ("SVC()", "flags", "none"),
    ("linear SVC", "sharp", "none"),
    ("balanced SVC", "cancer", "none"),
    ("MinMaxScaler, SVC", "cancer", "none"),
    ("LIBSVM file", "cancer", "none"),
    ("PCA, SVC", "cancer", "none"),
    ("BaggingClassifier", "cancer", "none"),
    ("LogisticRegression", "grades", "none"),
    ("LinearSVC", "cancer", "200"),
    ("RandomForestClassifier", "cancer", "labelled"),
    ("SVR", "diabetes", "none"),
    ("LinearSVR", "diabetes", "200"),
    ("OneClassSVM", "cancer", "none"),
]


def is_too_high(cell):
    """A linear model alone cannot know that its columns stand in for each other."""
    is_blind = gate.KINDS[cell.kind].group == "linear" and cell.given == "none"
    return cell.risk > cell.error + 10 and not is_blind


def failures(cases, strategy):
    """The measures by which these cases fail, each with its cells."""
    cells = [cell for case in cases for cell in gate.cells(*case, strategy)]
    found = {
        "harm": [cell for cell in cells if cell.gain < -3],
        "risk": [cell for cell in cells if cell.risk < cell.error - 8 or is_too_high(cell)],
        "std": [cell for cell in cells if cell.covered < 85],
        "alarms": [cell for cell in cells if not all(0.5 <= ratio <= 2 for ratio in cell.alarms)],
    }
    # Where the columns tell of each other, doing no harm is not enough.
    heavy = [cell for cell in cells if cell.family == "heavy" and cell.name == "digits"]
    found["gain"] = [cell for cell in heavy if cell.gain < 20]
    return {measure: failed for measure, failed in found.items() if failed}


@pytest.mark.parametrize("case", CASES, ids="; ".join)
def test_the_default_passes(case):
    assert failures([case], "auto") == {}


def test_mean_fill_fails():
    cases = [case for case in CASES if case[0] in ("SVC(C=10)", "linear SVC", "OneClassSVM")]
    assert set(failures(cases, "mean")) >= {"gain", "risk", "alarms"}

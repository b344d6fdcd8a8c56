import base64
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM
from sklearn.utils.class_weight import compute_sample_weight

import rtbe
from rtbe.evaluation import report, risk_threshold


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.headings, self.text = [], [], [], ""
        self.feed(path.read_text("utf-8"))
        self.summary = self.text.partition("Summary")[2].partition("Every test row")[0]
        self.pictures = [ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in self.links]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["h2"] and data.strip():
            self.headings.append(data)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_the_summary_states_the_sweeps_figures(clinic, path):
    source, X, y, train = clinic
    model = rtbe.adapt(source, strategy="zero")
    groups = {"interview": ["pain"], "monitor": ["pulse"]}
    result = report(model, X, y, path, train=train, groups=groups, error_rate=0.1)
    page = Page(path)
    assert page.headings[0] == "Summary"
    assert {"Named failures", "Classes", "Most critical", "Risk", "The training set"} < set(page.headings)
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    assert f"On the 80 test rows as given, the accuracy is {source.score(X, y):.1%}" in page.summary
    assert "stays within 2 points under “without monitor”" in page.summary
    assert "worse under “without interview”" in page.summary
    assert "least afford to lose “interview”" in page.summary
    outcomes = result.outcomes("zero", result.masks[1:])
    assert f"above {risk_threshold(outcomes.wrong, outcomes.risk, 0.1).threshold:.3g}." in page.summary


def test_the_page_speaks_the_users_language(clinic, path):
    source, X, y, _ = clinic
    result = report(source, X, y, path, n_masks=2)
    page, given = Page(path), result["as given", "conditional"]
    drawn = "".join(text for picture in page.pictures for text in picture.itertext())
    for text in page.text.partition("The strategies and the model")[0], drawn:
        assert "“ill” taken for “well”" in text and "bias correction" in text and "mean fill" in text
        assert not re.search("(?i)false accept|false reject|MRFAR|MRET|conditional|rtbe(?!'s)", text)
    assert f"The ROC AUC is {given['roc_auc']:.3f}, and the log loss {given['log_loss']:.3f}" in page.summary


def test_columns_are_ranked_by_what_losing_them_cost_on_these_rows(path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    source = SVC().fit(X, X[:, 0] + 0.5 * X[:, 1] > 0)  # it leans on the first column
    X[:, 0] = 0  # which tells nothing here
    y = X[:, 1] > 0
    report(source, X, y, path, strategies=[], n_masks=1)
    cost = source.score(X, y) - rtbe.adapt(source).score(X * [1, np.nan, 1], y)
    assert re.search(rf"afford to lose column 1\b.*, which costs {100 * cost:.1f}", Page(path).summary)


def test_a_better_strategy_is_recommended(three, path):
    source = SVC(gamma=0.2).fit(three.train[0] + 10, three.train[1])  # zero is far from every row
    report(rtbe.adapt(source, strategy="zero"), three.X + 10, three.y, path, strategies=["mean"])
    assert 'Try strategy="mean"' in Page(path).summary


@pytest.mark.filterwarnings("error")
def test_names_stay_text(binary, path):
    names = ["<b>bold</b>", r"$\x$", "{{ 1 + 1 }}", "温度", "a&b", "two\nlines"]
    X, y = pd.DataFrame(binary.X, columns=names), np.array(["<i>no</i>", "$yes$"])[binary.y]
    report(SVC().fit(X, y), X, y, path, title="<u>Mine</u>", train=(X, y), strategies=[])
    page = Page(path)
    assert not {"b", "i", "u"} & set(page.tags)
    drawn = "".join(text for picture in page.pictures for text in picture.itertext())
    for name in [*names[:5], *set(y)]:
        assert name in page.text
        assert name in drawn


def test_a_useless_model_is_called_so(binary, path):
    X = binary.X.copy()
    X[2:, 1:] = np.nan  # too few whole rows are left for a bias curve
    report(binary.source, X, 1 - rtbe.adapt(binary.source).predict(X), path, strategies=[], n_masks=1)
    assert "no better than always giving the same answer" in Page(path).summary
    assert "Bias" not in Page(path).headings


def test_images(three, path):
    result = report(*three[:3], path, image_shape=(2, 3), train=three.train, strategies=[])
    assert "1 x 1 square missing" in result.masks
    assert list(Page(path).pictures[-1].iter("{http://www.w3.org/2000/svg}image"))


def test_regression_and_one_class(binary, path):
    X = binary.X
    report(SVR().fit(X, X[:, 0]), X, X[:, 0], path, train=(X, X[:, 0]), strategies=[])
    assert "the RMSE is" in Page(path).summary
    report(OneClassSVM().fit(X), X, np.ones(len(X)), path, strategies=[])
    assert "abstain" not in Page(path).summary
    assert "nan" not in Page(path).text.split()


@pytest.mark.filterwarnings("error")
def test_one_row_of_one_column(path):
    report(SVC().fit([[0], [1]], [0, 1]), [[0.9]], [1], path)
    assert "needs no abstention" in Page(path).summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [5] * 90}, "does not know"),
        ({"X": [], "y": []}, "empty"),
        ({"groups": {"a": [6]}}, "does not exist"),
        ({"image_shape": (8, 8)}, "model's 6 columns"),
        ({"masks": {"as given": np.ones(6, bool)}}, "another name"),
        ({"strategies": ["knn"]}, "pass train"),
        ({"error_rate": 5}, "error_rate"),
    ],
)
def test_bad_input_leaves_the_old_page(binary, path, change, message):
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        report(binary.source, path=path, **{"X": binary.X, "y": binary.y, **change})
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_the_sweep_needs_no_extra():
    code = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "matplotlib", "jinja2", "tqdm"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from sklearn.svm import SVC
from rtbe.evaluation import report, sweep
arguments = SVC().fit([[0, 0], [1, 1]], [0, 1]), [[0, 0]], [0]
print(sweep(*arguments))
report(*arguments, "unwritten.html")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "as given" in done.stdout
    assert "install rtbe's 'plot' extra" in done.stderr


@pytest.mark.parametrize(
    ("limit", "finding"),
    [(300, "rows it can least afford to lose “pain” and “age”"), (0, "among the groups only, it can")],
)
def test_columns_in_no_group_are_ranked_too(clinic, tmp_path, monkeypatch, limit, finding):
    monkeypatch.setattr("rtbe.evaluation._report.MAX_RANKED_COLUMNS", limit)
    source, X, y, _ = clinic
    groups = {"monitor": "pulse"} | ({} if limit else {"form": "age"})
    report(source, X, y, tmp_path / "page.html", groups=groups, strategies=[], n_masks=1)
    assert finding in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "priors", "metric"),
    [
        (SVC(class_weight="balanced"), None, "balanced accuracy"),
        (LinearSVC(class_weight="balanced"), None, "balanced accuracy"),
        (SVC(class_weight={1: 5}), None, "weighted accuracy"),
        (LinearSVC(class_weight={1: 5}), None, "weighted accuracy"),
        (SVC(), [0.5, 0.5], "balanced accuracy"),
        (SVC(), None, "accuracy"),
    ],
)
def test_a_model_is_judged_by_what_it_was_trained_for(source, priors, metric, path):
    y = (np.arange(600) % 25 < 7).astype(int)
    X = np.random.default_rng(0).normal(size=(600, 4)) + 0.7 * y[:, np.newaxis]
    model = rtbe.adapt(source.fit(X[:300], y[:300]), data=(X[:300], y[:300]), priors=priors)
    X, y, given = X[300:], y[300:], source if isinstance(source, LinearSVC) else None
    report(model, X, y, path, source=given, strategies="zero", n_masks=1, outages=5)
    weights = compute_sample_weight("balanced" if priors else source.class_weight, y)
    summary = Page(path).summary
    assert f"as given, the {metric} is {source.score(X, y, sample_weight=weights):.1%}" in summary
    assert f"Averaged over the failures, the {metric} is" in summary
    assert (metric == "accuracy") == ("weighs the classes" not in summary)

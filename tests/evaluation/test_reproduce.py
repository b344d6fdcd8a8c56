"""The reproduction command. OpenML is never asked: a mock stands for scikit-learn's fetch function."""

import numpy as np
import pytest

datasets, openml, reproduce = (
    pytest.importorskip(f"bench.{name}") for name in ("datasets", "openml", "reproduce")
)


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "FOLDER", tmp_path / "absent")
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))


@pytest.mark.usefixtures("no_data")
def test_without_a_folder_openml_is_asked_once(monkeypatch, capsys):
    asked = []
    answers = {
        41082: (np.full((9298, 256), -1.0), np.resize(np.array(["1", "10"], object), 9298)),
        554: (np.broadcast_to(255.0, (70000, 784)), np.full(70000, "5", object)),
        37: (np.ones((768, 8)), np.resize(np.array(["tested_positive", "tested_negative"], object), 768)),
    }
    monkeypatch.setattr(
        openml, "fetch_openml", lambda data_id, **_: asked.append(data_id) or answers[data_id]
    )
    for _ in range(2):
        reproduce.main(["--only", "fusion"])
    assert asked == [41082, 554, 37]
    assert "Skipped: there is no" in capsys.readouterr().out
    X_train, X_test, y_train, _ = datasets.split("usps")
    assert (len(X_train), len(X_test), X_train.max(), set(y_train)) == (7291, 2007, 0, {0, 9})
    X_train, X_test, y_train, _ = datasets.split("mnist", 5)
    assert (len(X_test), X_train.min(), set(y_train)) == (10000, 1, {5})
    assert datasets.read("pima")["y"][:2].tolist() == [1, 0]


@pytest.mark.usefixtures("no_data")
def test_a_failed_fetch_says_what_to_do(monkeypatch, capsys):
    def offline(**_):
        raise OSError("no network")

    monkeypatch.setattr(openml, "fetch_openml", offline)
    with pytest.raises(SystemExit):
        reproduce.main([])
    assert "Pass --data FOLDER" in capsys.readouterr().err


@pytest.mark.usefixtures("no_data")
def test_the_hospitals_with_their_real_holes(shared_data, capsys):
    reproduce.main(["--only", "hospitals", "--data", str(shared_data)])
    assert "| all three | 617 | 24% |" in capsys.readouterr().out

"""The faces guide, on made-up attributes in the form of the real file, so that it runs in any clone."""

import numpy as np

from .test_docs import ROOT, examples


def test_the_guide_runs_without_the_real_faces(tmp_path, monkeypatch):
    random, n_pairs = np.random.default_rng(0), 800
    same, people = np.arange(n_pairs) % 2 == 0, random.normal(size=(2, n_pairs, 8))
    people[1, same] = people[0, same]
    scores = people @ random.normal(size=(8, 73)) + random.normal(0, 2, (2, n_pairs, 73))
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)
    np.savez(
        "data/lfw_attributes_binary.npz",
        X=np.concatenate(scores > 2),
        view2_pairs=np.arange(2 * n_pairs).reshape(2, -1).T,
        view2_same=same,
        view2_fold=np.arange(n_pairs) * 10 // n_pairs,
    )
    namespace = {}
    exec("".join(examples(ROOT / "docs" / "guide-faces.md")), namespace)
    by_risk, _, by_share = (np.trapezoid(curve[1], curve[0]) for curve in namespace["curves"].values())
    assert by_risk < by_share and (tmp_path / "faces.png").exists()

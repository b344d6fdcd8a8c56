"""Pipelines as people deploy them, and what each needs from its user."""

import tempfile
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import rtbe

ALONE, DATA = "nothing", "`data=`"
MODULES = [
    f"sklearn.{name}"
    for name in (
        *("calibration", "cluster", "compose", "decomposition", "discriminant_analysis", "ensemble"),
        *("feature_extraction.text", "feature_selection", "impute", "kernel_approximation", "linear_model"),
        *("model_selection", "multiclass", "multioutput", "neighbors", "pipeline", "preprocessing"),
        *("random_projection", "svm"),
    )
]
OPTIONAL = {
    "SMOTE": "imblearn.over_sampling",
    "RandomUnderSampler": "imblearn.under_sampling",
    "BalancedBaggingClassifier": "imblearn.ensemble",
    "MeanMedianImputer": "feature_engine.imputation",
    "CategoricalImputer": "feature_engine.imputation",
    "AddMissingIndicator": "feature_engine.imputation",
    "EndTailImputer": "feature_engine.imputation",
}


class Shape(NamedTuple):
    steps: str  # as Python
    task: str = "classes"
    needs: str = ALONE


SHAPES = {
    "SVMs behind steps that act on one column each": [
        Shape("SVC()"),
        Shape("StandardScaler(), SVC()"),
        Shape("MinMaxScaler(), NuSVC()", "two"),
        Shape("SimpleImputer(), RobustScaler(), SVR()", "values"),
        Shape("StandardScaler(), OneClassSVM()", "outliers"),
        Shape("PowerTransformer(), SelectKBest(k=4), SVC()"),
        Shape("columns(StandardScaler(), OneHotEncoder()), SVC()", "frame"),
        Shape("StandardScaler(), GridSearchCV(SVC(), {'C': [1, 10]})"),
        Shape("StandardScaler(), OneVsRestClassifier(SVC())"),
    ],
    "Linear maps and norms": [
        Shape("PCA(4), SVC()"),
        Shape("StandardScaler(), PCA(0.9), SVC()"),
        Shape("StandardScaler(), PCA(4, whiten=True), SVC()", "two"),
        Shape("StandardScaler(), PCA(4), MinMaxScaler(clip=True), SVC()"),
        Shape("StandardScaler(), PCA(4), SVR()", "values"),
        Shape("StandardScaler(), PCA(4), OneClassSVM()", "outliers"),
        Shape("StandardScaler(), IncrementalPCA(4), SVC()"),
        Shape("TruncatedSVD(4), SVC()"),
        Shape("StandardScaler(), FastICA(4), SVC()"),
        Shape("StandardScaler(), FactorAnalysis(3), SVC()"),
        Shape("StandardScaler(), LinearDiscriminantAnalysis(), SVC()"),
        Shape("StandardScaler(), GaussianRandomProjection(5), SVC()"),
        Shape("StandardScaler(), FeatureAgglomeration(4), SVC()"),
        Shape("make_union(PCA(2), SelectKBest(k=3)), SVC()"),
        Shape("columns(PCA(3), OneHotEncoder()), SVC()", "frame"),
        Shape("StandardScaler(), Normalizer(), SVC()"),
        Shape("StandardScaler(), PCA(4), Normalizer('l1'), SVC()"),
        Shape("Normalizer(), SVC()"),
        Shape("Normalizer('max'), PCA(4), SVC()"),
    ],
    "Linear models": [
        Shape("StandardScaler(), LinearSVC()"),
        Shape("StandardScaler(), LinearSVR()", "values"),
        Shape("StandardScaler(), SGDClassifier()", "two"),
        Shape("StandardScaler(), SGDClassifier('modified_huber')"),
        Shape("StandardScaler(with_mean=False), SGDOneClassSVM()", "outliers"),
        Shape("StandardScaler(), LogisticRegression()"),
        Shape("RobustScaler(), RidgeClassifier()"),
        Shape("SimpleImputer(), MinMaxScaler(), Ridge()", "values"),
        Shape("PCA(4), LinearSVC()"),
        Shape("columns(StandardScaler(), OneHotEncoder()), LogisticRegression()", "frame"),
        Shape("StandardScaler(), OneVsOneClassifier(LinearSVC())"),
        Shape("LinearSVC()", needs=DATA),
        Shape("MinMaxScaler(), LinearSVR()", "values", DATA),
    ],
    "Ensembles": [
        Shape("StandardScaler(), CalibratedClassifierCV(SVC())"),
        Shape("StandardScaler(), CalibratedClassifierCV(LinearSVC(), method='isotonic')", "two"),
        Shape("CalibratedClassifierCV(make_pipeline(PowerTransformer(), PCA(4), SVC()))"),
        Shape("StandardScaler(), BaggingClassifier(SVC())"),
        Shape("StandardScaler(), BaggingClassifier(SVC(), max_features=0.7)", "two"),
        Shape("StandardScaler(), BaggingRegressor(SVR())", "values"),
        Shape("StandardScaler(), OneVsRestClassifier(BaggingClassifier(SVC(), 3))"),
        Shape("StandardScaler(), VotingClassifier(named(SVC(), NuSVC(), LinearSVC()))"),
        Shape(
            "StandardScaler(), VotingClassifier(named(CalibratedClassifierCV(SVC()), LogisticRegression()), "
            "voting='soft')"
        ),
        Shape("StandardScaler(), VotingRegressor(named(SVR(), Ridge()), weights=[2, 1])", "values"),
        Shape("StandardScaler(), StackingClassifier(named(SVC(), LogisticRegression()))"),
        Shape("StandardScaler(), StackingRegressor(named(SVR(), LinearSVR()))", "values"),
        Shape("StandardScaler(), VotingClassifier(named(SVC(), KNeighborsClassifier()))", needs=DATA),
    ],
    "Several outputs": [
        Shape("StandardScaler(), MultiOutputRegressor(SVR())", "several values"),
        Shape("StandardScaler(), PCA(4), MultiOutputClassifier(SVC())", "several classes"),
        Shape("StandardScaler(), OneVsRestClassifier(SVC())", "labels"),
        Shape("StandardScaler(), Ridge()", "several values"),
        Shape("StandardScaler(), RegressorChain(SVR())", "several values", DATA),
    ],
    "imbalanced-learn and feature-engine": [
        Shape("StandardScaler(), SMOTE(), SVC()"),
        Shape("RandomUnderSampler(), StandardScaler(), LinearSVC()", "two"),
        Shape("StandardScaler(), BalancedBaggingClassifier(SVC(), 3)"),
        Shape("MeanMedianImputer(), StandardScaler(), SVC()", "holes"),
        Shape("AddMissingIndicator(), EndTailImputer(), StandardScaler(), SVC()", "holes"),
        Shape("CategoricalImputer(), columns(StandardScaler(), OneHotEncoder()), SVC()", "frame"),
    ],
    "Text": [
        Shape("TfidfVectorizer(), SVC()", "text"),
        Shape("TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()", "text"),
        Shape("CountVectorizer(stop_words='english'), TfidfTransformer(), SGDClassifier()", "text"),
        Shape("HashingVectorizer(n_features=2**16), SVC(kernel='linear')", "text"),
        Shape(
            "TfidfVectorizer(analyzer='char_wb', ngram_range=(2, 3)), CalibratedClassifierCV(LinearSVC())",
            "text",
        ),
        Shape("TfidfVectorizer(), TruncatedSVD(5), Normalizer(), SVC()", "text"),
        Shape("columns(StandardScaler(), TfidfVectorizer()), SVC()", "notes"),
        Shape("CountVectorizer(), LinearSVC()", "text", DATA),
        Shape("TfidfVectorizer(tokenizer=str.split), SVC()", "text", DATA),
    ],
    "Trees": [
        Shape("RandomForestRegressor(10)", "values"),
        Shape("IsolationForest(n_estimators=10)", "outliers"),
    ],
    "Models that rtbe calls": [
        Shape("StandardScaler(), KernelPCA(4, kernel='rbf'), SVC()", needs=DATA),
        Shape("StandardScaler(), Nystroem(n_components=20), LinearSVC()", needs=DATA),
        Shape("PolynomialFeatures(), StandardScaler(), SVR()", "values", DATA),
        Shape("StandardScaler(), LocalOutlierFactor(novelty=True)", "outliers", DATA),
    ],
}
EVERY_SHAPE = [shape for group in SHAPES.values() for shape in group]


@cache
def rows(task, n_rows=400):
    """X and y, whose first halves are for training. Two hidden causes make the columns and the target."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(n_rows, 2))
    X = 3 + (causes @ rng.normal(size=(2, 8)) + 0.3 * rng.normal(size=(n_rows, 8))) * rng.uniform(0.5, 2, 8)
    classes = np.digitize(causes[:, 0], [-0.5, 0.5])
    targets = {
        "two": np.array(["no", "yes"])[1 * (causes[:, 0] > 0.3)],
        "values": causes[:, 0],
        "outliers": None,
        "several values": causes,
        "several classes": np.c_[classes, causes[:, 1] > 0],
        "labels": 1 * (np.c_[causes, causes.sum(axis=1)] > 0.2),
    }
    if task == "holes":
        X = pd.DataFrame(X, columns=list("abcdefgh"))
        X.iloc[: n_rows // 2 : 7, 0] = np.nan
    elif task in ("frame", "notes", "text"):
        topics = [
            text.split() for text in ("cold Cough fever the", "rash itch skin and", "ache back naïve of")
        ]
        words = [
            [*rng.choice(topics[k], 4), *rng.choice(np.ravel(topics), 3), f"w{rng.integers(40)}"]
            for k in classes
        ]
        notes = [" ".join(own) + "." for own in words]
        other = (
            notes if task == "notes" else np.array(["low", "mid", "high"])[np.digitize(causes[:, 1], [-1, 1])]
        )
        X = (
            np.array(notes, object)
            if task == "text"
            else pd.DataFrame(X, columns=list("abcdefgh")).assign(text=other)
        )
    return X, targets.get(task, classes)


def fit(steps, task):
    """Raises ImportError without a library that the steps need."""
    names = {}
    for module in map(
        import_module, MODULES + [module for name, module in OPTIONAL.items() if name in steps]
    ):
        names |= {name: getattr(module, name) for name in dir(module) if not name.startswith("Halving")}
    names["named"] = lambda *members: [(f"member {i}", member) for i, member in enumerate(members)]
    names["columns"] = lambda numbers, text: names["make_column_transformer"](
        (numbers, list("abcdefgh")), (text, "text" if task == "notes" else ["text"])
    )
    parts = eval(f"[{steps}]", names)
    has_sampler = any(hasattr(part, "fit_resample") for part in parts)
    source = (import_module("imblearn.pipeline").make_pipeline if has_sampler else make_pipeline)(*parts)
    source.set_params(**{name: 0 for name in source.get_params() if name.endswith("random_state")})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about convergence
        return source.fit(*halves(task)[0])


def halves(task):
    X, y = rows(task)
    parts = slice(len(X) // 2), slice(len(X) // 2, None)
    return [(X[part], None if y is None else y[part]) for part in parts]


def adapted(source, task):
    """The model, through a saved file if it needs nothing; and what it needed."""
    try:
        model = rtbe.adapt(source)
    except ValueError as refusal:
        if "data=" not in str(refusal):
            raise
        X, y = halves(task)[0]
        return rtbe.adapt(source, data=(X, y if task == "several values" else None)), DATA
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.rtbe")
        return rtbe.load(path), ALONE


def differences(model, source, X):
    """The methods in which the model does not give the source's answers."""
    for name in ("predict", "decision_function", "predict_proba"):
        if hasattr(source, name):
            ours, theirs = (np.asarray(getattr(one, name)(X)) for one in (model, source))
            is_close = np.allclose if theirs.dtype.kind == "f" else np.array_equal
            if name == "predict_proba" and ours.shape == theirs.shape:
                theirs = np.nan_to_num(theirs)  # scikit-learn 1.6 divides 0 by 0 where no class has any
            if ours.shape != theirs.shape or not is_close(ours, theirs):
                yield name

"""Whatever the compiler, its flags and its chip, a header gives Python's answers or says why it cannot."""

import re
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC

import rtbe

from .headers import Compiled, needs, problem, with_holes

OFAST = '#pragma GCC optimize("Ofast")\n'
FILTER = """
#include <math.h>
#include <stdio.h>
#include "model.h"
static model_workspace w;
int main(void) {
    model_real x[MODEL_N_COLUMNS], out[2];
    while (fread(x, sizeof x, 1, stdin)) {
        out[0] = (model_real)model_decide(x, &w, out + 1);
        fwrite(out, sizeof out, 1, stdout);
    }
}
"""
ON_AVR = """
#include <avr/sleep.h>
#include <stdlib.h>
#include "model.h"
static model_workspace w;
static const float rows[][MODEL_N_COLUMNS] = {ROWS};
static void say(long number) {
    char text[12];
    for (const char *at = ltoa(number, text, 10); *at; UDR0 = *at++) loop_until_bit_is_set(UCSR0A, UDRE0);
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = '\\n';
}
int main() {
    UCSR0B = _BV(TXEN0);
    for (auto &row : rows) {
        float risk;
        say(model_decide(row, &w, &risk));
        say(1e6 * risk);
    }
    sleep_mode(); /* which ends the simulation */
}
"""


def exported(folder, dtype):
    X, y = problem(3)
    X = X + 1e4  # whose shift has a remainder, which a compiler must not add to it
    model = rtbe.adapt(make_pipeline(StandardScaler(), SVC()).fit(X[:100], y[:100]), dtype=dtype)
    model.export_c(folder / "model.h")
    return model, with_holes(X[160:]).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("command", "pragma"),
    [
        pytest.param("g++ -x c++", OFAST, marks=needs("g++")),
        pytest.param("g++ -x c++", '#pragma GCC optimize("finite-math-only")\n', marks=needs("g++")),
        pytest.param("gcc -no-integrated-cpp", OFAST, marks=needs("gcc")),
        pytest.param("gcc -Ofast -fno-finite-math-only", "", marks=needs("gcc")),
        pytest.param("clang -ffast-math -fhonor-infinities", "", marks=needs("clang")),
        pytest.param("clang++ -x c++ -fno-honor-infinities", "", marks=needs("clang++")),
    ],
)
def test_fast_math_that_defines_no_macro_changes_no_answer(command, pragma, dtype, tmp_path):
    model, rows = exported(tmp_path, dtype)
    labels, risks = model.answer(rows[:-1])
    rows[-1, 0] = np.inf
    (tmp_path / "main.c").write_text(pragma + FILTER)
    compiler, *flags = command.split()
    subprocess.run([compiler, "-O2", "-Wall", "-Werror", *flags, "main.c", "-lm"], cwd=tmp_path, check=True)
    found = np.frombuffer(subprocess.check_output(tmp_path / "a.out", input=rows.tobytes()), dtype)
    np.testing.assert_array_equal(found[::2], [*labels, -1])
    np.testing.assert_allclose(found[1::2], [*risks, np.nan], atol=2e-5)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        pytest.param("gcc -Ofast", "without -ffast-math", marks=needs("gcc")),
        pytest.param("gcc -ffinite-math-only", "without -ffast-math", marks=needs("gcc")),
        pytest.param("gcc -fsingle-precision-constant", "fsingle_precision_constant", marks=needs("gcc")),
        pytest.param("avr-gcc -mmcu=atmega2560", "needs 64-bit reals", marks=needs("avr-gcc")),
        pytest.param("avr-gcc -mmcu=atmega328p", "keeps constants in RAM", marks=needs("avr-gcc")),
    ],
)
def test_what_cannot_be_right_does_not_compile(command, cause, tmp_path):
    exported(tmp_path, "float64")
    run = subprocess.run([*command.split(), "-c", "model.h"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode and cause in run.stderr


def test_no_template_trusts_the_compilers_test_for_nan():
    templates = [path for path in files("rtbe.export").iterdir() if path.name.endswith(".h.in")]
    assert templates
    assert [path.name for path in templates if re.search(r"\bis(nan|inf|finite)\(", path.read_text())] == []


@needs("avr-g++", "simavr")
def test_an_avr_gives_pythons_answers_with_the_functions_that_its_libm_lacks(tmp_path):
    X, y = problem(2)
    X = np.c_[X[:, :2] - 40, np.digitize(X[:, 2], [39, 42])]
    columns = make_column_transformer((PowerTransformer(), [0, 1]), (OneHotEncoder(), [2]))
    votes = VotingClassifier([("svm", SVC()), ("linear", LogisticRegression())])
    source = make_pipeline(columns, votes).fit(X[:30], y[:30])
    model, rows = rtbe.adapt(source, dtype="float32"), with_holes(X[160:180]).astype("f4")
    model.export_c(tmp_path / "model.h")
    assert "DRAWS_BLOCKS (1)" in (tmp_path / "model.h").read_text()  # whose draws need erfc
    table = ", ".join(str(row).replace("nan", "NAN") for row in rows.tolist())
    (tmp_path / "main.cpp").write_text(ON_AVR.replace("ROWS", table.replace("[", "{").replace("]", "}")))
    subprocess.run(
        ["avr-g++", "-std=gnu++11", "-Os", "-mmcu=atmega1284p", "main.cpp"], cwd=tmp_path, check=True
    )
    run = subprocess.run(
        ["simavr", "-m", "atmega1284p", "-f", "16000000", "a.out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    found, (labels, risks) = np.array(re.findall(r"(?m)(-?\d+)\.+$", run.stderr), int), model.answer(rows)
    np.testing.assert_array_equal(found[::2], labels)
    np.testing.assert_allclose(found[1::2] / 1e6, risks, atol=1e-4)


def skewed(sigma):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(500, 2))
    X = causes @ rng.normal(size=(2, 6)) + 0.5 * rng.normal(size=(500, 6))
    X[:, 4] = np.exp(sigma * X[:, 4] / X[:, 4].std())
    return X, causes[:, 0] > 0


@needs("gcc", "g++")
@pytest.mark.parametrize("sigma", [2, 4, 6, 9])
def test_a_float32_header_has_pythons_risks_on_a_very_skewed_column(sigma, tmp_path):
    X, y = skewed(sigma)
    model = rtbe.adapt(make_pipeline(StandardScaler(), SVC()).fit(X[:200], y[:200]), dtype="float32")
    rows = with_holes(X[200:])
    np.testing.assert_allclose(
        Compiled(model, tmp_path, "float32").answer(rows), model.answer(rows), atol=1e-4
    )


@needs("gcc", "g++")
def test_a_float32_header_is_refused_once_an_offset_takes_a_columns_digits(tmp_path):
    def shifted(offset):
        X, y = skewed(0.5)
        X[:, 4] += offset
        source = make_pipeline(StandardScaler(), SVC()).fit(X[:200], y[:200])
        return rtbe.adapt(source, dtype="float32"), with_holes(X[200:])

    with pytest.raises(ValueError, match="too few digits for column 4"):
        shifted(1e7)[0].export_c(tmp_path / "pump.h")
    assert not (tmp_path / "pump.h").exists()
    model, rows = shifted(1e3)
    np.testing.assert_allclose(
        Compiled(model, tmp_path, "float32").answer(rows), model.answer(rows), atol=1e-3
    )

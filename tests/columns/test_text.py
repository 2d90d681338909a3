"""Text that a CSV reader could not parse is refused, and true categories are not."""

import io
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator

from skpartition import (
    AdaptivePartitionDensity,
    DensityImputer,
    DensityOutlierDetector,
    WarpedWaveletRegressor,
)
from skpartition._columns import read_training

AMOUNTS = np.random.default_rng(0).uniform(1, 9000, 60).round(2).tolist()
DAYS = pd.date_range("2020-01-01 09:30", periods=60, freq="761h")
AGES = list(map(str, range(18, 78)))


def read(X, categorical_features="from_dtype"):
    return read_training(BaseEstimator(), X, categorical_features, None)[0].columns[0]


def spelt(form):
    return [form.format(amount) for amount in AMOUNTS]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("values", "kind", "cause"),
    [
        *(
            ([marker, *others], "numbers", marker)
            for marker in ["?", "-", ".", " ", "NA", "n/a", "#DIV/0!", "null"]
            for others in (spelt("{}"), AGES, ["0", "1"])
        ),
        (["refused", *AGES], "numbers", "refused"),
        (["90+", *AGES], "numbers", "90+"),
        ([*(f"5'{k}" for k in range(12)), *spelt("{}")], "numbers", "5'0"),
        (["<0.5", *AGES], "numbers", "<0.5"),
        (["1,200", *AGES], "numbers", "1,200"),
        *(
            (spelt(form), "numbers", None)
            for form in [
                *("{}", " {:.0f}", "{:,.2f}", "{:.1e}", "({})", "{:.0f}%", "{} kg"),
                *("${:,.2f}", "-£{:.0f}", "R$ {}", "{} €", "{} EUR", "USD {}"),
            ]
        ),
        *(
            ([text.translate(marks) for text in spelt("{:,.2f}")], "numbers", None)
            for marks in (
                str.maketrans(",.", new) for new in [".,", "\u202f,", " ,", "'."]
            )
        ),
        *(
            (DAYS.strftime(form).tolist(), "dates or times", None)
            for form in [
                *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y-%m", "%m/%Y"),
                *("%d-%b-%y", "%B %d, %Y", "%a %d %b %Y", "%b %Y", "%d%b%Y", "%H:%M"),
                *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+01:00", "%x %I:%M %p"),
            ]
        ),
    ],
)
def test_unparsed_text_is_refused_unless_declared(library, values, kind, cause):
    table = library.DataFrame({"v": values})
    shown = re.escape(repr(cause)) if cause else ""
    message = (
        rf"'v' holds {kind} as text.* as {shown}.*Convert it.*categorical_features"
    )
    with pytest.raises(ValueError, match=message):
        read(table)
    assert read(table, ["v"]).is_category
    assert read(pd.DataFrame({"v": values}, dtype="category")).is_category


@pytest.mark.parametrize("separator", ";\t|")
def test_a_file_read_with_the_wrong_separator_is_refused(separator):
    file = io.StringIO("a,b\n1,x\n2,y".replace(",", separator))
    with pytest.raises(ValueError, match=re.escape(f"separator {separator!r}")):
        read(pd.read_csv(file))


def test_a_spreadsheets_mix_of_numbers_and_text_is_refused():
    with pytest.raises(ValueError, match=r"'v' holds numbers as text.*'\?'"):
        read(pd.DataFrame({"v": [*AMOUNTS, "?"]}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels",
    [
        AGES,
        [f"0{code}" for code in range(2100, 2160)],
        ["?", *(f"0{code}" for code in range(2100, 2160))],
        ["4", "6", "8", "rotary"],
        ["20a", "20b", *AGES],
        ["10%", "20%", "50%"],
        ["0.5 mg", "1 mg", "2 mg"],
        ["2020-01-01", "2021-01-01"],
        [*map(str, range(1, 23)), "X", "Y"],
        ["yes", "no", "?"],
        ["-", "0", "+"],
        [f"{k}-{k + 4}" for k in range(0, 100, 5)],
        [f"{k}{seat}" for k in range(1, 30) for seat in "ABCDEF"],
        [f"item {k}" for k in range(60)],
        [f"10.0.0.{k}" for k in range(60)],
        DAYS.month_name().tolist(),
    ],
)
def test_true_categories_are_not_questioned(labels):
    assert set(read(pd.DataFrame({"v": labels})).categories) == set(labels)


@pytest.mark.parametrize(
    "estimator",
    [
        AdaptivePartitionDensity(),
        DensityImputer(),
        DensityOutlierDetector(),
        WarpedWaveletRegressor(),
    ],
)
def test_every_estimator_refuses_it(estimator):
    with pytest.raises(ValueError, match="'v' holds numbers as text"):
        estimator.fit(pd.DataFrame({"v": spelt("${}")}), AMOUNTS)


def test_blocks_that_each_hold_few_labels_are_judged_together():
    lazy = dd.from_pandas(pd.DataFrame({"v": spelt("${}")}), 10)
    with pytest.raises(ValueError, match="'v' holds numbers as text"):
        AdaptivePartitionDensity().fit(lazy)


@pytest.mark.parametrize(
    "pair", [("Yes", "yes"), (" no", "no"), ("A 1", "a1"), ("e\u0301", "é"), (4, "4")]
)
def test_labels_spelt_almost_alike_stay_apart_with_a_warning(pair):
    message = f"'v' has the labels {pair[0]!r} and {pair[1]!r}"
    with pytest.warns(UserWarning, match=message) as caught:
        column = read(pd.DataFrame({"v": [*pair, "other"]}))
    assert len(column.categories) == 3
    assert [warning.filename for warning in caught] == [__file__]


def test_a_query_that_misspells_a_label_gets_the_warning():
    column = read(pd.DataFrame({"v": ["no", "yes"]}))
    with pytest.warns(UserWarning, match="'v' has the labels 'yes' and 'Yes '"):
        assert column.encode(["Yes ", "no"]).tolist() == [2, 0]

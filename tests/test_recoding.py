"""Patterns of names, missing codes, spellings and outcomes in words."""

import numpy as np
import pandas as pd
import pytest

import dodensity as dd
from tests.conftest import figures, fit

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.DataWarning")


def quick(table, **options):
    return fit(table, folds=2, method="ipw", **options)


@pytest.mark.parametrize(
    ("confounders", "exclude", "expected"),
    [
        (["X*", "a"], [], ["x1", "x2", "x*y", "a"]),
        (["x*y"], [], ["x*y"]),
        ("*", ["x?"], ["a", "b", "x*y"]),
        ("all", ["x*", "B"], ["a"]),
    ],
)
def test_patterns(table, confounders, exclude, expected):
    table = table.assign(x1=table.a**2, x2=table.b**2, **{"x*y": table.a * table.b})
    table["Unnamed: 0"] = table.index
    assert quick(table, confounders=confounders, exclude=exclude).confounders == expected


def test_a_pattern_or_an_exclusion_that_fits_nothing_is_refused(table):
    with pytest.raises(dd.InputError, match="No column matches 'z"):
        quick(table, confounders="z*")
    with pytest.raises(dd.InputError, match="no column 'bb'"):
        quick(table, confounders="*", exclude="bb")


def test_missing_codes(table):
    holes = table.assign(b=table.b.abs().mask(table.index < 9), t=table.t.mask(table.index > 590))
    expected = figures(quick(holes))
    np.testing.assert_array_equal(figures(quick(holes.fillna(-9), missing=-9)), expected)
    coded = holes.fillna({"b": 0, "t": -1})
    np.testing.assert_array_equal(figures(quick(coded, missing={"b": 0, "t": "-1"})), expected)
    for stray in (".", "n/a"):
        np.testing.assert_allclose(
            figures(quick(holes.astype(object).where(holes.notna(), stray))), expected
        )


def test_a_stray_word_never_makes_numbers_a_category(table):
    counts = (table.index % 4).astype(str)
    table["b"] = counts.where(table.index > 50, "?")
    with pytest.raises(dd.InputError, match=r"'b' holds numbers, but also '\?'.*--categories b"):
        quick(table)
    assert quick(table, missing="?").categories("b") is None
    assert len(quick(table, categories="b").categories("b")) == 5
    assert len(quick(table.assign(b=counts)).categories("b")) == 4  # text on purpose


def test_infinity_in_words_is_named(table):
    with pytest.raises(dd.InputError, match="'b' holds numbers, but also 'Infinity'"):
        quick(table.assign(b=table.b.astype(object).mask(table.index == 3, "Infinity")))


def test_a_row_of_units_is_named_even_if_it_has_no_treatment(table):
    units = pd.DataFrame({"b": ["kg"]})
    with pytest.raises(dd.InputError, match=r"'b' holds numbers, but also 'kg'.*units"):
        quick(pd.concat([units, table.round()]))


def test_spellings(table):
    expected = figures(quick(table))
    table["t"] = np.where(table.t, np.where(table.index % 3, "Treated", "treated "), "Control")
    merged = quick(table, spellings="merge")
    np.testing.assert_array_equal(figures(merged, "Treated", "Control"), expected)
    assert len(quick(table, spellings="keep").arms) == 3


def test_outcomes_in_words(table):
    grades, words = np.digitize(table.y, [0, 1]), np.array(["poor", "fair", "good"])
    expected = figures(quick(table.assign(y=grades)))
    ordered = pd.Categorical(words[grades], words, ordered=True)
    np.testing.assert_array_equal(figures(quick(table.assign(y=ordered))), expected)
    with pytest.raises(dd.InputError, match="--order"):
        quick(table.assign(y=words[grades]))
    study = quick(table.assign(y=words[grades]), order=["Poor", "fair", "good"])
    np.testing.assert_array_equal(figures(study), expected)
    answers = quick(table.assign(y=np.array(["No", "yes", "YES "])[grades]))
    np.testing.assert_array_equal(figures(answers), figures(quick(table.assign(y=grades > 0))))
    assert answers.codes("y") == {"no": 0, "yes": 1}


def test_limits_are_refused_before_any_fit(table):
    wide = pd.DataFrame(np.zeros((1, 5003))).add_prefix("x")
    with pytest.raises(dd.InputError, match="5,001 confounders"):
        dd.fit(wide, outcome="x0", treatment="x1", confounders="*")
    long = pd.concat([table] * 4, ignore_index=True)
    long = long.assign(**{f"g{k}": "g" + (long.index % 990).astype(str) for k in range(11)})
    with pytest.raises(dd.InputError, match="10,890 categories in all"):
        fit(long, confounders="g*")

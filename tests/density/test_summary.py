"""What a fitted density says that it holds, on tables whose structure is known."""

import pickle
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.sieve import model as sieve_model


def test_types_and_groups_are_those_of_the_table(rng):
    kind = rng.integers(0, 5, 300)
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(rng.integers(0, 900, 300), unit="D").as_unit("s"),
            "size": rng.normal(3 * kind).round(1),
            "hour": 24 * rng.random(300),
            "kind": np.array(list("abcde"))[kind],
            "coin": rng.choice(["heads", "tails"], 300),
        }
    )
    summary = Density(periods={"hour": 24}).fit(table).summary()
    day, size, hour, kinds, _ = summary.features
    assert (day.kind, day.unit, day.resolution) == ("date", "s", 86_400)
    assert (size.name, size.resolution) == ("size", pytest.approx(0.1))
    assert (hour.period, kinds.categories) == (24, tuple("abcde"))
    assert [g.features for g in summary.groups] == [(1, 3), (0,), (2,), (4,)]
    assert summary.groups[0].n_components >= 5
    assert summary.groups[-1].n_mixtures == 0
    for words in "date in s", "a cycle of 24", "a, b, c and 2 more", "a share for each":
        assert words in repr(summary)


def test_regressions_and_partitions_are_counted(rng):
    kinds = rng.integers(0, 4, (1500, 5))
    total = kinds.sum(axis=1)
    table = pd.DataFrame(
        np.c_[kinds, np.where(kinds[:, 0] > 0, total > 7, total < 7)],
        columns=[*"abcde", "rule"],
    )
    table = table.astype("category").assign(y=rng.normal(total, 0.3))
    *_, rule, y = Density(max_partitions=4).fit(table).summary().features
    assert set("abcde") <= set(y.regressed_on)
    assert rule.n_partitions == 4
    plain = Density(max_partitions=0).fit(table[:400]).summary()
    assert not any(f.regressed_on or f.n_partitions for f in plain.features)
    assert "Partitions" not in repr(plain)


def test_boxes_link_only_the_features_that_they_cut(rng, checkerboard):
    X = np.c_[rng.random(3000), checkerboard(rng, 3000)]
    board, idle = Density().fit(X).summary().groups
    assert (board.features, board.n_mixtures, idle.n_boxes) == ((1, 2), 0, 0)
    assert board.n_boxes >= 16


def test_a_tree_of_mixtures_is_one_group(rng, chain):
    (group,) = Density().fit(chain(rng, 2000, 5)).summary().groups
    assert (group.features, group.n_mixtures) == ((0, 1, 2, 3, 4), 4)


def test_names_and_labels_stay_plain_text(rng):
    name, label = '<b class="x">a & b</b>', "</td><i>$1 or $2"
    table = pd.DataFrame({name: rng.choice([label, "z"], 50), "a\nb": rng.random(50)})
    summary = Density().fit(table).summary()
    page = ElementTree.fromstring(summary._repr_html_())
    tags = {element.tag for element in page.iter()}
    assert tags == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    cells = [cell.text for cell in page.iter("td")]
    assert cells[:2] == [name, f"category: {label}, z"]
    assert "mathjax_ignore" in page.get("class")
    assert name in repr(summary)
    assert r"'a\nb'" in repr(summary)


@pytest.mark.parametrize(
    ("params", "title"),
    [
        ({"n_regions": 8}, "Sieve density of 2 features: one partition of 8 regions"),
        (
            {"bandwidth": 1, "kernel": "tophat"},
            "Kernel density of 2 features: a sum of tophat kernels on 90 rows",
        ),
        (
            {"bandwidth": 1, "metric": "haversine"},
            "Kernel density on the sphere: a sum of gaussian kernels on 90 rows",
        ),
        (
            {"n_regions": 4, "metric": "haversine"},
            "Sieve density on the sphere: one partition of 4 regions",
        ),
        ({"metric": "haversine"}, "Boosted density on the sphere"),
    ],
)
def test_each_method_names_itself(rng, params, title):
    summary = Density(**params).fit(rng.normal(0, 0.3, (90, 2))).summary()
    assert summary.title == title
    assert bool(summary.groups) == title.startswith("Boosted")


def test_marginals_and_conditionals_describe_their_own_features(rng, chain):
    table = pd.DataFrame(chain(rng, 150, 3), columns=list("abc"))
    model = Density().fit(table)
    given = model.conditional({"b": 0}).summary()
    assert given.title.startswith("Conditional density of 2 features")
    assert ([f.name for f in given.features], given.groups) == (["a", "c"], ())
    margin = model.marginal(["c", "b"]).summary()
    assert [f.name for f in margin.features] == ["c", "b"]
    assert [group.features for group in margin.groups] == [(0, 1)]
    bounded = Density(bounds=(-9, 9)).fit(table).marginal("c").summary()
    assert bounded.title.startswith("Marginal density of 1 feature;")


def test_a_summed_marginal_of_a_sieve(rng):
    X = rng.normal(size=(1500, 3)).cumsum(axis=1)
    model = Density(n_regions=200, n_cuts=2).fit(X)
    with patch.object(sieve_model, "MAX_MARGINAL_REGIONS", 0):
        margin = model.marginal([2, 0])
    assert "summed over the regions of a sieve" in margin.summary().title


def test_a_model_of_format_1():
    cases = pickle.loads((Path(__file__).parent / "format_1.pkl").read_bytes())
    board, series = (model.summary() for model, *_ in cases[:2])
    assert board.groups[0].n_boxes == 26
    assert [group.features for group in series.groups] == [tuple(range(12))]


def test_a_wide_table_prints_briefly(rng):
    summary = Density(bandwidth=1).fit(rng.random((5, 500))).summary()
    assert len(summary.features) == 500
    assert repr(summary).endswith("and 440 more")


def test_it_needs_a_fit_and_leaves_the_pickle_alone(rng):
    with pytest.raises(NotFittedError):
        Density().summary()
    model = Density().fit(rng.normal(size=(60, 2)).cumsum(axis=1))
    saved, summary = pickle.dumps(model), model.summary()
    assert pickle.dumps(model) == saved
    assert pickle.loads(saved).summary() == summary

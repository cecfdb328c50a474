"""The pictures, checked through the artists that they leave on the axes."""

import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.colors import to_rgba, to_rgba_array
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from sklearn_pydt import PYDTClustering, PYDTDensity, Tree, make_pydt, priors
from sklearn_pydt._posterior.diagnostics import r_hat, second_halves
from sklearn_pydt.plotting import (
    plot_coclustering,
    plot_dendrogram,
    plot_dependence,
    plot_profiles,
    plot_trace,
    plot_tree,
)

SMALL = Tree(
    [5, 5, 5, 6, 6, 7, 7, -1], [1] * 5 + [0.75, 0.5, 0.25], support=[1] * 5 + [0.8, 0.3, 1]
)
ODD_TEXT = ["$x^$", r"\frac{", "_hidden", "50% & #1", r"a\$b"]


def comb(n):
    parent = np.r_[n, np.arange(n, 2 * n - 1), np.arange(n + 1, 2 * n - 1), -1]
    return Tree(parent, np.r_[np.ones(n), np.linspace(0.9, 0.1, n - 1)])


AWKWARD = {
    "one leaf": lambda: priors.pydt(1),
    "star": lambda: priors.pydt(3000, alpha=1.0),
    "all copies": lambda: Tree([3, 3, 3, -1], [1, 1, 1, 1]),
    "some copies": lambda: priors.nested_crp(200, 3, concentration=0.5, random_state=0),
    "empty edge": lambda: Tree([3, 3, 4, 4, -1], [1, 1, 1, 0.5, 0.5]),
    "crowded": lambda: priors.pydt(100, c=0.001, random_state=0),
    "multi-way": lambda: priors.pydt(500, theta=2.0, alpha=0.3, random_state=0),
    "deep": lambda: comb(5000),
}


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def captions(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def bars(ax):
    """Return (x, top, bottom) of each vertical line, from left to right in data units."""
    segments = ax.collections[0].get_segments()
    return sorted((x, top, bottom) for (x, top), (_, bottom) in segments if top != bottom)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("time", [(0.25, 1, 3.5), (0.5, 3, 4), (0.75, 0, 2)]),
        ("height", [(0.25, 0, 2), (0.5, 3, 4), (0.75, 1, 3.5)]),
        ("log_remaining", [(np.log(0.25), 0, 2), (np.log(0.5), 3, 4), (np.log(0.75), 1, 3.5)]),
    ],
)
def test_a_node_is_one_bar(scale, expected):
    ax = plot_dendrogram(SMALL, names=list("abcde"), scale=scale)
    assert_allclose(bars(ax), expected)
    assert captions(ax) == list("abcde")
    assert ax.xaxis_inverted() == (scale != "time")


def test_support_is_written_only_where_it_says_something():
    assert [text.get_text() for text in plot_dendrogram(SMALL).texts] == ["80", "30"]
    assert not plot_dendrogram(SMALL, show_support=False).texts
    assert not plot_dendrogram(priors.pydt(9, random_state=0)).texts


def test_support_is_left_out_where_it_is_unknown_or_cannot_be_read():
    def written(times, support=(0.5, 0.75, 1), height=4):
        tree = Tree(comb(4).parent, [1, 1, 1, 1, *times], support=[1, 1, 1, 1, *support])
        ax = plot_dendrogram(tree, ax=plt.subplots(figsize=(6, height))[1])
        return [text.get_text() for text in ax.texts]

    assert written([0.7, 0.4, 0.1]) == ["75", "50"]
    assert written([0.41, 0.4, 0.1]) == ["75"]
    assert written([0.7, 0.4, 0.1], (np.nan, 0.75, 1)) == ["75"]
    assert written([0.7, 0.4, 0.1], height=0.3) == []


def test_each_cluster_of_a_cut_is_numbered_and_has_its_own_colour():
    tree = priors.pydt(400, random_state=0)
    labels = tree.cut(25)
    ax = plot_dendrogram(tree, labels=labels, max_leaves=25)
    assert [text.get_text() for text in ax.texts] == [str(k) for k in range(25)]
    assert len({text.get_bbox_patch().get_edgecolor() for text in ax.texts}) == 25
    sizes = [int(captions(ax)[int(text.get_position()[1])].split()[0]) for text in ax.texts]
    assert sizes == np.bincount(labels).tolist()
    assert ax.get_legend() is None


@pytest.mark.parametrize("plot", [plot_dendrogram, partial(plot_tree, X=np.eye(5, 2))])
def test_the_legend_covers_nothing_and_stays_in_the_figure(plot):
    ax = plot(SMALL, labels=list("ababa"))
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox)
    assert 0 <= box.x0 < box.x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("frame", [partial(pd.DataFrame, dtype="Float64"), pl.DataFrame, pa.table])
def test_a_row_with_a_missing_cell_is_drawn_hollow_among_its_kin(frame):
    ax = plot_tree(SMALL, frame({"wide": [1.0, None, 1, 9, 9], "tall": [1.0, 2, 3, 4, 5]}))
    dots = ax.collections[1]
    assert 1 < dots.get_offsets()[1, 0] < 3 and dots.get_offsets()[1, 1] == 2
    assert (dots.get_facecolors()[:, 3] == 0).tolist() == [False, True, False, False, False]
    assert [ax.get_xlabel(), ax.get_ylabel()] == ["wide", "tall"]


def test_profiles_put_the_telling_columns_first_as_literal_text(rng):
    side = np.arange(80) % 2
    columns = rng.normal(size=80), np.array(ODD_TEXT)[side], rng.normal(20 * side, 0.01)
    frame = pd.DataFrame(dict(zip(ODD_TEXT[::-1], columns, strict=False)))
    model = quick(PYDTClustering, frame, n_clusters=2)
    ax = plot_profiles(model, max_features=2)
    assert captions(ax) == list(frame.columns[1:])
    cells = [text.get_text() for text in ax.texts]
    assert cells[:2] == [f"{level} (100%)" for level in ODD_TEXT[:2]] and cells[4] == "20"
    assert_allclose(ax.collections[0].get_array(), [[0.5, 0.5, 0], [-0.5, 0.5, 0]])
    ax.figure.canvas.draw()
    assert len(plot_profiles(model, 3).texts) == 3 * 4


@pytest.mark.parametrize("size", [None, (8, 6)])
def test_no_text_of_a_large_profile_overlaps(size, rng):
    group = np.arange(80) % 8
    levels = np.array(["married with dependent children at home", "single"])
    frame = pd.DataFrame(rng.normal(size=(80, 30)) + 9 * rng.normal(size=(8, 30))[group])
    frame[0] = levels[group % 2]
    model = quick(
        PYDTClustering, frame.add_prefix("mean_spend_in_the_last_year_" * 3), n_clusters=8
    )
    ax = size and plt.subplots(figsize=size, layout="constrained")[1]
    ax = plot_profiles(model, max_features=None, ax=ax)
    ax.figure.canvas.draw()
    boxes = [
        t.get_window_extent() for t in (*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels())
    ]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * (30 * 9 + 9 + 30)
    assert len(set(captions(ax))) == 30
    assert size or ax.texts[0].get_fontsize() > 8


def test_the_similarity_matrix_is_drawn_in_blocks_under_the_clusters_numbers(rng):
    truth = rng.permutation(np.repeat([0, 1], [20, 40]))
    model = quick(PYDTClustering, rng.normal(size=(60, 2)) + 20 * truth[:, None])
    ax = plot_coclustering(model)
    numbers = [int(label.get_text()) for label in ax.get_xticklabels()]
    drawn = np.repeat(numbers, np.bincount(model.labels_)[numbers])
    assert sorted(numbers) == [0, 1]
    assert_allclose(ax.images[0].get_array(), drawn == drawn[:, None], atol=0.01)


def test_a_trace_shows_r_hat_under_mcmc_only(iris_model):
    expected = f"split R-hat {r_hat(second_halves(iris_model.trace_['c'])):.2f}"
    title = plot_trace(iris_model, "c").get_title("right")
    assert title == (expected if iris_model.algorithm == "mcmc" else "")


def test_only_pure_clades_take_a_colour():
    lines = plot_dendrogram(SMALL, labels=[7, 7, 7, 7, 9]).collections[0]
    stems = lines.get_colors()[:8]
    assert_array_equal(stems[:6], to_rgba_array(["C0"] * 4 + ["C1", "C0"]))
    assert_array_equal(stems[6], stems[7])
    assert tuple(stems[6]) not in {to_rgba("C0"), to_rgba("C1")}


@pytest.mark.parametrize(
    ("max_leaves", "expected"),
    [
        (1, ["5 rows"]),
        (2, ["3 rows", "2 rows"]),
        (3, ["a", "2 rows", "2 rows"]),
        (4, ["a", "2 rows", "d", "e"]),
        (None, list("abcde")),
    ],
)
def test_the_largest_clades_open_first(max_leaves, expected):
    assert captions(plot_dendrogram(SMALL, names=list("abcde"), max_leaves=max_leaves)) == expected


def test_a_triangle_is_striped_by_shares():
    wedges = plot_dendrogram(SMALL, labels=[0, 1, 0, 0, 0], max_leaves=1).collections[1]
    first, second = (np.ptp(path.vertices[1:3, 1]) for path in wedges.get_paths())
    assert first == pytest.approx(4 * second)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["height", "time", "log_remaining"])
@pytest.mark.parametrize("kind", AWKWARD)
def test_folding_accounts_for_every_row(kind, scale):
    tree = AWKWARD[kind]()
    ax = plot_dendrogram(tree, names=["1"] * tree.n_leaves, max_leaves=12, scale=scale)
    counts = [int(text.split()[0].replace(",", "")) for text in captions(ax)]
    assert (len(counts), sum(counts)) == (min(12, tree.n_leaves), tree.n_leaves)
    points = np.concatenate([path.vertices for path in ax.collections[0].get_paths()])
    assert (points[:, 0] >= min(ax.get_xlim())).all() and (points[:, 0] <= max(ax.get_xlim())).all()
    assert (points[:, 1] >= 0).all() and (points[:, 1] < len(counts)).all()


def test_text_stays_literal():
    table = pd.DataFrame(np.arange(10).reshape(5, 2), columns=ODD_TEXT[:2])
    dendrogram = plot_dendrogram(SMALL, names=ODD_TEXT, labels=ODD_TEXT)
    plane = plot_tree(SMALL, table, labels=ODD_TEXT)
    assert captions(dendrogram) == ODD_TEXT
    assert [plane.get_xlabel(), plane.get_ylabel()] == ODD_TEXT[:2]
    for ax in (dendrogram, plane):
        assert [text.get_text() for text in ax.get_legend().get_texts()] == sorted(ODD_TEXT)
        ax.figure.canvas.draw()  # any of it read as mathematics would raise


def test_missing_labels_form_a_class():
    ax = plot_dendrogram(SMALL, labels=["a", None, "a", "b", None])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["None", "a", "b"]


def test_nodes_lie_at_their_posterior_means():
    X, tree = make_pydt(20, 2, theta=1.0, c=3.0, random_state=0)
    edges = np.array(plot_tree(tree, X).collections[0].get_segments())
    assert_array_equal(edges[:20, 1], X)
    # At the mode of a Gaussian tree, the pulls of the edges on each internal node cancel.
    pull = (edges[:, 1] - edges[:, 0]) / (tree.time - tree.time[tree.parent])[:-1, None]
    net = np.vstack([-pull, [0, 0]])
    np.add.at(net, tree.parent[:-1], pull)
    assert_allclose(net[20:], 0, atol=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", AWKWARD)
def test_nodes_stay_among_the_rows(kind):
    tree = AWKWARD[kind]()
    X = np.random.default_rng(0).uniform(1, 2, (tree.n_leaves, 2))
    edges = np.array(plot_tree(tree, X).collections[0].get_segments())
    assert len(edges) == len(tree.parent) - 1
    assert ((edges >= 1) & (edges <= 2)).all()


def test_a_trace_has_a_line_for_each_chain():
    X, _ = make_pydt(20, 2, c=3.0, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = PYDTDensity(max_iter=4, n_init=2, random_state=0).fit(X)
    model.trace_["c"][1, 3] = np.nan  # as if this chain had stopped sooner
    first, second = plot_trace(model, "c").lines
    assert_array_equal(first.get_xydata(), np.c_[1:5, model.trace_["c"][0]])
    assert_array_equal(second.get_ydata(), model.trace_["c"][1, :3])
    with pytest.raises(ValueError, match=r"quantity must be one of .*log_joint"):
        plot_trace(model, "likelihood")


def test_given_axes_are_used():
    left, right = plt.subplots(1, 2)[1]
    assert plot_dendrogram(SMALL, ax=left) is left
    assert plot_tree(SMALL, np.eye(5, 2), ax=right) is right
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot_dendrogram(SMALL.to_linkage()), TypeError, "must be a Tree"),
        (lambda: plot_dendrogram(SMALL, names=["a"]), ValueError, "names has 1 entries"),
        (lambda: plot_dendrogram(SMALL, names="abcde"), TypeError, "one name a leaf"),
        (lambda: plot_dendrogram(SMALL, labels=[0, 1]), ValueError, "labels has the shape"),
        (lambda: plot_dendrogram(SMALL, max_leaves=0), ValueError, "max_leaves"),
        (lambda: plot_dendrogram(SMALL, scale="log"), ValueError, "scale must be one of"),
        (lambda: plot_dendrogram(SMALL, ax=[]), TypeError, "ax must be"),
        (lambda: plot_tree(np.eye(5, 2), SMALL), TypeError, "must be a Tree"),
        (lambda: plot_tree(SMALL, np.eye(5, 3)), ValueError, "2 columns"),
        (lambda: plot_tree(SMALL, np.full((5, 2), np.nan)), ValueError, "NaN"),
        (lambda: plot_tree(SMALL, pd.DataFrame({"a": [*"vwxyz"], "b": 1})), ValueError, "'a' must"),
        (lambda: plot_profiles(PYDTDensity()), TypeError, "must be a PYDTClustering"),
        (lambda: plot_coclustering(PYDTClustering()), NotFittedError, "not fitted"),
        (lambda: plot_profiles(PYDTClustering()), NotFittedError, "not fitted"),
        (lambda: plot_profiles(PYDTClustering(), max_features=0), ValueError, "max_features"),
        (lambda: plot_trace(SMALL), TypeError, "PYDTDensity, got"),
        (lambda: plot_trace(PYDTDensity()), NotFittedError, "not fitted"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not plt.get_fignums()


def test_related_columns_are_drawn_side_by_side_under_their_own_names(rng):
    X = rng.normal(size=(200, 2))[:, [0, 1, 0, 1, 0]] + 0.3 * rng.normal(size=(200, 5))
    model = quick(PYDTDensity, pd.DataFrame(X, columns=ODD_TEXT))
    ax = plot_dependence(model)
    ax.figure.canvas.draw()
    order = [ODD_TEXT.index(label.get_text()) for label in ax.get_yticklabels()]
    assert np.count_nonzero(np.diff(np.array(order) % 2)) == 1
    assert ax.images[0].get_array()[0, 1] == model.dependence()[order[0], order[1]]
    with pytest.raises(TypeError, match="PYDTDensity"):
        plot_dependence(X)

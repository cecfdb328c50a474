import itertools
import pickle

import dendropy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import ancestors, clades, common_ancestors
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from sklearn_pydt import Tree, priors
from sklearn_pydt._tree.arrays import Layout, parents_of_linkage


def comb(n):
    parent = np.r_[n, np.arange(n, 2 * n - 1), np.arange(n + 1, 2 * n - 1), -1]
    return Tree(parent, np.r_[np.ones(n), np.linspace(0.9, 0.1, n - 1)])


AWKWARD = {
    "pair": Tree([2, 2, -1], [1, 1, 0.5]),
    "star": priors.pydt(13, alpha=1),
    "comb": comb(12),
    "wide nodes": priors.pydt(30, theta=2, alpha=0.3, c=6, random_state=0),
    "tied times": priors.nested_crp(25, 3, concentration=0.7, random_state=0),
    "zero-length edge": Tree([4, 4, 5, 5, 5, -1], [1, 1, 1, 1, 0.5, 0.5]),
}


@pytest.fixture(params=AWKWARD)
def tree(request):
    return AWKWARD[request.param]


def test_layout_puts_each_clade_in_one_stretch(tree):
    layout = Layout.of(tree.parent)
    stretches = [
        set(layout.order[a : a + n]) for a, n in zip(layout.start, layout.size, strict=True)
    ]
    assert stretches == clades(tree)
    expected = common_ancestors(tree)[layout.order[:-1], layout.order[1:]]
    assert_array_equal(layout.junctions(tree.parent), expected)


def test_linkage_keeps_every_pairs_height(tree):
    linkage = tree.to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert hierarchy.is_monotonic(linkage)
    assert_allclose(squareform(hierarchy.cophenet(linkage)), tree.height[common_ancestors(tree)])


def test_cuts_by_count_are_exact_and_nested(tree):
    cuts = [tree.cut(k) for k in range(1, tree.n_leaves + 1)]
    assert [labels.max() + 1 for labels in cuts] == list(range(1, tree.n_leaves + 1))
    for coarse, fine in itertools.pairwise(cuts):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))


@pytest.mark.parametrize("time", [0, 0.3, 0.5, 0.95, 1])
def test_a_cut_by_time_groups_rows_that_still_share_a_path(tree, time):
    labels = tree.cut(time=time)
    assert_array_equal(labels[:, None] == labels, tree.time[common_ancestors(tree)] >= time - 1e-12)


def test_a_wide_node_is_split_in_a_balanced_way():
    parent = parents_of_linkage(priors.pydt(3000, alpha=1).to_linkage())
    binary = Tree(parent, np.arange(len(parent)) < 3000)
    assert max(len(ancestors(binary, leaf)) for leaf in range(3000)) == 13


def test_newick_reads_back(tree):
    hard = ["a b", "c,d", "(e)", "it's", '"f"', "g_h", "[i]", "j:k;", "é", "'", "1e3"]
    names = (hard + [f"n{i}" for i in range(tree.n_leaves)])[: tree.n_leaves]
    support = np.linspace(0, 1, len(tree.parent)).round(2)
    text = Tree(tree.parent, tree.time, support=support).to_newick(names)
    read = dendropy.Tree.get(data=text, schema="newick", rooting="force-rooted")

    node_of = {clade: node for node, clade in enumerate(clades(tree))}
    assert len(read.nodes()) == len(node_of)
    for theirs in read.nodes():
        node = node_of[frozenset(names.index(leaf.taxon.label) for leaf in theirs.leaf_nodes())]
        assert theirs.edge.length == pytest.approx(
            tree.time[node] - np.append(tree.time, 0)[tree.parent[node]], abs=1e-9
        )
        assert theirs.is_leaf() or float(theirs.label) == support[node]


def test_unknown_support_is_left_out_of_the_newick_text():
    tree = Tree([3, 3, 4, 4, -1], [1, 1, 1, 0.5, 0.25], support=[1, 1, 1, np.nan, 1])
    assert tree.to_newick("abc") == "(c:0.75,(a:0.5,b:0.5):0.25)1:0.25;"


def test_a_deep_tree_needs_no_recursion():
    assert comb(5000).to_newick().count("(") == 4999


def test_balance():
    balanced = Tree([4, 4, 5, 5, 6, 6, -1], [1, 1, 1, 1, 0.5, 0.5, 0])
    assert (balanced.colless(), balanced.rogers()) == (0, 0)
    assert (comb(9).colless(), comb(9).rogers()) == (1, 1)
    five = Tree([5, 5, 6, 6, 7, 7, 8, 8, -1], [1] * 5 + [0.5, 0.5, 0.2, 0])  # ((a b) e) (c d)
    assert (five.colless(), five.rogers()) == (2 * 2 / 12, 2 / 3)
    for index in (Tree.colless, Tree.rogers):
        with pytest.raises(ValueError, match="13 children"):
            index(AWKWARD["star"])


def test_a_tree_cannot_be_changed_even_after_pickling():
    parent = np.array([2, 2, -1], dtype=np.int32)
    original = Tree(parent, [1, 1, 0.5])
    parent[0] = 1
    for tree in (original, pickle.loads(pickle.dumps(original))):
        assert_array_equal(tree.parent, [2, 2, -1])
        for name in ("parent", "time", "log_remaining", "support", "height", "size"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(tree, name)[0] = 0
            with pytest.raises(AttributeError):
                setattr(tree, name, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parent": [2, 2, 0], "time": [1, 1, 0]}, "root"),
        ({"parent": [0, 2, -1], "time": [1, 1, 0]}, "higher number"),
        ({"parent": [1, -1], "time": [1, 0]}, "two children"),
        ({"parent": [2, 2, -1], "time": [1, 0.9, 0]}, "1 at leaves"),
        ({"parent": [2, 2, -1], "time": [1, 1, np.nan]}, "time must lie"),
        ({"parent": [2, 2, -1], "time": [1, 1]}, "one value a node"),
        ({"parent": [2, 2, -1], "time": [1, 1, 0], "support": [1, 1, 2]}, "support"),
        ({"parent": [2, 2, -1]}, "exactly one"),
    ],
)
def test_malformed_trees_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Tree(**arguments)

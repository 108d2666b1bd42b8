import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch
from torch_geometric.nn import GATConv, global_mean_pool

from tokgraph.encoding.runtime import seeded
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.edges import window_edges
from tokgraph.graphs.networks import GraphNetwork, predict_logits
from tokgraph.learning.crossfit import fit_crossfit
from tokgraph.learning.examples import Examples
from tokgraph.learning.holdout import fit_holdout
from tokgraph.learning.names import Naming
from tokgraph.learning.training import validate
from tokgraph.recipes.settings import TrainSettings

quick = settings(derandomize=True, deadline=None, max_examples=30)


def random_graphs(sizes, n_hops=1):
    rng = np.random.default_rng(0)
    features = [rng.normal(size=(n, 8)).astype(np.float16) for n in sizes]
    return TokenGraphs.from_features(features, n_hops)


@quick
@given(st.integers(0, 12), st.integers(0, 5))
def test_edges_link_exactly_the_tokens_within_reach(n, n_hops):
    expected = [[i, j] for i in range(n) for j in range(n) if 0 < abs(i - j) <= n_hops]
    assert window_edges(n, n_hops).tolist() == expected


@quick
@given(st.lists(st.integers(1, 7), min_size=1, max_size=6), st.integers(0, 3))
def test_the_network_equals_plain_pyg_with_every_layer_feeding_the_next(sizes, n_hops):
    graphs = random_graphs(sizes, n_hops)
    network = GraphNetwork(8, 3, TrainSettings(hidden=8))
    batch = Batch.from_data_list(list(graphs))
    x = batch.x
    for ours in network.convs:
        plain = GATConv(8, 8)
        plain.load_state_dict(ours.state_dict())
        x = plain(x, batch.edge_index).relu()
    expected = network.head(global_mean_pool(x, batch.batch))
    torch.testing.assert_close(predict_logits(network, graphs), expected)


@pytest.mark.parametrize("conv", ["gat", "gcn", "sage"])
def test_edges_matter_and_other_graphs_in_the_batch_do_not(conv):
    network = GraphNetwork(8, 3, TrainSettings(conv=conv, heads=2, readout="mean_max"))
    linked = predict_logits(network, random_graphs([5, 0, 4]))
    assert not torch.allclose(linked, predict_logits(network, random_graphs([5, 0, 4], 0)))
    torch.testing.assert_close(linked[:1], predict_logits(network, random_graphs([5])))


def test_holdout_keeps_a_copy_of_the_best_epoch_not_the_last():
    examples = Examples(
        random_graphs([4] * 40), np.eye(2, dtype=np.float32)[np.arange(40) % 2], np.arange(40)
    )
    with seeded(0):
        fit = fit_holdout(examples, TrainSettings(epochs=30, learning_rate=0.01), "cpu")
    best = max(fit.curve, key=lambda p: (p["validation_accuracy"], -p["validation_loss"]))
    logits = predict_logits(fit.network, examples.graphs.subset(fit.held_out))
    scores = validate(logits, examples.subset(fit.held_out))
    assert best["epoch"] < 30
    assert scores["validation_loss"] == pytest.approx(best["validation_loss"])


@pytest.mark.parametrize(("n_hops", "low", "high"), [(1, 0.9, 1), (0, 0.35, 0.65)])
def test_the_graph_networks_alone_learn_which_tokens_are_neighbours(n_hops, low, high):
    # Both classes hold the same tokens. Only in one do the first two stand side by side.
    rng, labels = np.random.default_rng(0), np.arange(500) % 2
    tokens = rng.integers(2, 8, (500, 8))
    for row, start in enumerate(rng.integers(0, 3, 500)):
        tokens[row, [start, start + (5 if labels[row] else 1)]] = 0, 1
    graphs = TokenGraphs.from_features(list(np.eye(8, dtype=np.float16)[tokens]), n_hops)
    examples = Examples(graphs, np.eye(2, dtype=np.float32)[labels], np.arange(500))
    settings = TrainSettings(
        method="crossfit",
        hidden=32,
        readout="mean_max",
        learning_rate=0.01,
        epochs=12,
        batch_size=16,
        folds=2,
    )
    with seeded(0):
        fit = fit_crossfit(examples.subset(np.arange(300)), 1, settings, "cpu", Naming(), [])
    by_member = fit.network.by_member(fit.network.scaled(graphs.batch(range(300, 500), "cpu")))
    assert low < np.mean(by_member.mean(0).argmax(1).numpy() == labels[300:]) <= high


def test_collated_examples_come_back_whole(tmp_path):
    examples = Examples(random_graphs([3, 0, 1, 5]), np.eye(2)[[0, 1, 1, 0]], np.arange(4))
    examples.save(tmp_path / "examples.safetensors")
    loaded = Examples.load(tmp_path / "examples.safetensors")
    assert loaded.labels.tolist() == [0, 1, 1, 0]
    for ours, theirs in zip(loaded.graphs, examples.graphs, strict=True):
        assert torch.equal(ours.x, theirs.x)
        assert torch.equal(ours.edge_index, theirs.edge_index)

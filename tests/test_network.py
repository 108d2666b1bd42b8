import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch
from torch_geometric.nn import GATConv, global_mean_pool

from tokgraph.learning.edges import window_edges
from tokgraph.learning.examples import Examples
from tokgraph.learning.gat import GraphNetwork
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.holdout import fit_holdout
from tokgraph.learning.training import predict_logits, seeded, validation_scores
from tokgraph.settings import TrainSettings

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
    examples = Examples(random_graphs([4] * 40), np.arange(40) % 2, np.arange(40))
    with seeded(0):
        fit = fit_holdout(examples, TrainSettings(epochs=30, learning_rate=0.01))
    best = max(fit.curve, key=lambda p: (p["validation_accuracy"], -p["validation_loss"]))
    logits = predict_logits(fit.network, examples.graphs.subset(fit.checked))
    scores = validation_scores(logits, examples.labels[fit.checked])
    assert best["epoch"] < 30
    assert scores["validation_loss"] == pytest.approx(best["validation_loss"])


def test_collated_examples_come_back_whole(tmp_path):
    examples = Examples(random_graphs([3, 0, 1, 5]), np.array([0, 1, 1, 0]), np.arange(4))
    examples.save(tmp_path / "examples.safetensors")
    loaded = Examples.load(tmp_path / "examples.safetensors")
    assert loaded.labels.tolist() == [0, 1, 1, 0]
    for ours, theirs in zip(loaded.graphs, examples.graphs, strict=True):
        assert torch.equal(ours.x, theirs.x)
        assert torch.equal(ours.edge_index, theirs.edge_index)

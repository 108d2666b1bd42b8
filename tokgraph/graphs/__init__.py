"""From features to logits: edges, graphs, networks, and the scorer that runs them."""

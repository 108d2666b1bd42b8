"""From tokens to features: the frozen encoder, its shards and the stores that keep them."""

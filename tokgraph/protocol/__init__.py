"""The splits and metrics that recipes and baselines share. No torch."""

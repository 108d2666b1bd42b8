"""A trained model: its record, task and storage, and the predictor. No torch."""

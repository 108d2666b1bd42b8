"""From token features to a trained network. Nothing here loads the encoder."""

"""From texts to token features: everything that involves the frozen encoder."""

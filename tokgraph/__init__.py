"""Few-shot classification of short texts with token graphs."""

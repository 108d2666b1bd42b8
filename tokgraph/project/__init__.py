"""Setting up a DVC project: its files and its corpora."""

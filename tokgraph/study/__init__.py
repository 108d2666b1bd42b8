"""The pipeline's own files: params.yaml, corpora and results."""

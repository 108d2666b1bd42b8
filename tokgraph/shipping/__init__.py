"""Making an export of a model, and teaching its student."""

"""Other methods, run on the recipes' own splits."""

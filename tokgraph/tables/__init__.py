"""Reading the files that users bring, and writing tables back to them."""

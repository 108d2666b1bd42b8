"""The settings that make a model, and their presets."""

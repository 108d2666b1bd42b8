"""What a predictor is used for, beyond a class: evaluating, explaining and suggesting."""

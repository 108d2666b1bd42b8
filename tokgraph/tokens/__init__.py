"""Which encoder is meant, and the tokens that it makes of a text. No torch."""

"""The ways in over HTTP: the prediction server and the labelling page."""

"""`tokgraph label`: a page that asks for labels, with a model that learns from them meanwhile."""

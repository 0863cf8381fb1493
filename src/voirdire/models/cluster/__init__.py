"""Local models on the nodes of a Ray cluster. Only this package imports Ray."""

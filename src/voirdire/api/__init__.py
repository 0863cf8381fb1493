"""The functions that `import voirdire` offers. They turn names into suites, models and judges."""

"""The code that rewrites a model, and so needs TVM. Each folder is one step."""

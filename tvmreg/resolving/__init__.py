"""The way from a spec to a Target, Runtime or Executor."""

"""The immutable values that resolving gives. They need no registry, so they pickle."""

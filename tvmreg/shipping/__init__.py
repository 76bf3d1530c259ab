"""From a build and a model to a linked library, and reading such a library."""

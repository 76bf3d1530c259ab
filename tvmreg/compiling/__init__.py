"""From a build and a model to a linked library. Start reading in building.py."""

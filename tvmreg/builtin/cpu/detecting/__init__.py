"""Finding what CPU a machine has."""

"""What `verify` holds a library to. It lowers and compiles a model with none of building's code."""

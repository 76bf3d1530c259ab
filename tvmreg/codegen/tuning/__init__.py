"""What `bench` and `tune` need to know of a module's kernels, and other ways to write them."""

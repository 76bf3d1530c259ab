"""CPUs: the kinds `llvm` and `c`, their rules, their detector and their compilers."""

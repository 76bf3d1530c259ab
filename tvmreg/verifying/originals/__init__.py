"""Holding the imported model to its file, by evaluators that share no code with TVM or tvmreg."""

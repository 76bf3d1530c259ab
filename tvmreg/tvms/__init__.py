"""The TVM that is written for: a stock release, or any build of TVM by its profile."""

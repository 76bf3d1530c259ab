"""Building with TVM 0.19 and earlier, which have Relay."""

"""Writing the loops that compute a stored tensor."""

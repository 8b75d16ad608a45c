"""A package, so that its tests can share a browser and close it after the last."""

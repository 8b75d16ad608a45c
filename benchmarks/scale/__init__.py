"""Large graphs: quality, the cost of small changes, and several workers. See ``__main__``."""

"""Whole jobs on a file or a frame, in the caller's process: read it, learn from it, and write the result."""

"""Copies of a file or a frame, in its own format, that differ from it only in the edited cells."""

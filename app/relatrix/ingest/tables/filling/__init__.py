"""Writing predictions into the blanks of a user's own file, and changing nothing else in it."""

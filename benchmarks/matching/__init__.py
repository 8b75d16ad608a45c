"""Finding duplicates among records."""

"""One module for each schema version. A released one is never edited."""

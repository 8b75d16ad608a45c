"""Edge lists: tables with one fact a row."""

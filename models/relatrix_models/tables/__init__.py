"""Learning from tables: predicting a column, mining constraints, filling blanks and mending errors."""

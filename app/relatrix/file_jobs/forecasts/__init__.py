"""The job `forecast`, and what a stored forecast shares with it: the question, the table and the report's sentences."""

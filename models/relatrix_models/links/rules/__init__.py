"""Rules mined from the stored facts: paths, constants and small classifiers."""

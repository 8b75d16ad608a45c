"""Rules mined from the stored facts: paths, rules that end in a constant, and a classifier for links of few answers."""

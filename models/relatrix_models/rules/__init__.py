"""Rules mined from the stored facts, and their blend with the matrices' scores."""

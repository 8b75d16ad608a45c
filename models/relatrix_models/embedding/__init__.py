"""Matrix Relational Embedding: the score, its trainers, definitions and extension."""

"""Tables, queries and model files. All SQL is here; the services own the transactions."""

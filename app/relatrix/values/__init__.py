"""Labels, types and attribute values as Arrow arrays, and their units: what ingest, store and engine share."""

"""Entities' labels, types and attribute values as Arrow arrays: the form that the store and the engine share."""

"""Uploads as tables of text. Nothing here knows what a fact is."""

"""Extending, checking, discovery and multi-hop questions on CoDEx-S, over HTTP. See ``__main__``."""

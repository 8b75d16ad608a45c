"""One module for each group of routes. A route names its scope and calls one service."""

from relatrix.embedded import local as local

__version__: str

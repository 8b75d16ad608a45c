"""Learning and scoring on integer ids, usable without the service.

Scoring needs only NumPy and SciPy, so a process that answers questions never loads PyTorch. Learning does.
"""

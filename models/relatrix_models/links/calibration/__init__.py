"""From scores to probabilities, for ranked answers and for submitted statements.

``calibrated_ranker`` uses a calibration, and ``training`` fits one.
"""

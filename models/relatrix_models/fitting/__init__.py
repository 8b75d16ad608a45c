"""What every learner shares: regression, calibration, saving arrays, progress and the deadline."""

"""Adaptive SMC-ABC, then importance sampling and a regression adjustment: the default with no noise model."""

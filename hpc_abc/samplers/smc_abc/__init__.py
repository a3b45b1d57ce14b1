"""Adaptive SMC-ABC, then importance sampling and a regression adjustment."""

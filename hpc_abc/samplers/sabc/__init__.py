"""Simulated annealing on a population: classic SABC, and tempering to an exact posterior."""

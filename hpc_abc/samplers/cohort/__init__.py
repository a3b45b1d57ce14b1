"""A hierarchical model of a whole cohort, sampled with Hamiltonian Monte Carlo on emulators of its cases."""

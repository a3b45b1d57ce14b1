"""The annealer as pure steps: priors, energies, schedules, moves and resampling."""

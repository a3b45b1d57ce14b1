"""The default under a noise model: sequential Monte Carlo that sizes itself, and tests its own mixing."""

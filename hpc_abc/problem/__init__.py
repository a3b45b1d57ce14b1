"""What is inferred: models, cases, priors, noise, and results."""

"""What every workflow shares: checkpoints, progress, and results that are computed once."""

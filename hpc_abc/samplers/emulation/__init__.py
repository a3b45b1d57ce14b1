"""An emulator that is learned once for all cases, and a sampler that corrects it with real simulations."""

"""Samplers as pure steps, a package for each. `interface` is all that the engine knows of them."""

"""The default without a noise model: a likelihood that is learned from rounds of simulations."""

"""Loading, calling and recognising users' own code."""

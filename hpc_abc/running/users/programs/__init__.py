"""A separate program as the simulator."""

"""Learned summary statistics. `dssl` and `neural` learn a `Summary`; applying one needs only NumPy."""

from hpc_abc.summaries.summary import Learned, Summary, Trained, apply

__all__ = ["Learned", "Summary", "Trained", "apply"]

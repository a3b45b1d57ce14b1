"""Submitting, following and checking jobs."""

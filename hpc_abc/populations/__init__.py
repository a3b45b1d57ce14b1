"""Populations of models."""

"""Ordinal item response models for people, with paths and interactions among the factors."""

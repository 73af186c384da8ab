"""Trainers, and the recipes that drive them."""

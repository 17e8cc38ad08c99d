"""MMUGL (Burger et al., 2023), and the additions that make it kgtool's default model."""

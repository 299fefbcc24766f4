"""Bytes to blocks of points, and back."""

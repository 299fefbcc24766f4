"""Thin mrjob jobs: each decodes, calls the core and encodes."""

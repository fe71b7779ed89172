"""Wrappers that make any policy forget, for arms that change."""

"""Treatments: who could have received which, and the weight that each row earns."""

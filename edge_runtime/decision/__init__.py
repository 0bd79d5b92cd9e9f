"""Deciding: pure code over observations and a clock that is passed in."""

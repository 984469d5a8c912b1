"""Compares sampling methods on files and reduces them, for `tauwatch resample`."""

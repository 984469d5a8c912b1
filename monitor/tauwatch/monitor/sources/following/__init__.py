"""Joins followed files to the table reader: which file is read next, and into whose feeds."""

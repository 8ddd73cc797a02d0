"""Reads recipes and product files, and the table [verify] that may stand in them."""

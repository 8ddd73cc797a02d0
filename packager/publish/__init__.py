"""Uploads release directories to a store, lists them, and downloads bundles from them."""

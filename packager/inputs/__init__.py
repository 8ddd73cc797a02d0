"""Recognises and reads what the user has named: applications, bundles, images and error logs."""

"""Typed settings. Their default values are in `properties/`; their ranges are here."""

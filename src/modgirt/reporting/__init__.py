"""One HTML page that describes a fit."""

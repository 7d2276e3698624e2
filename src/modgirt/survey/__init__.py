"""From survey data, as researchers have them, to effective counts."""

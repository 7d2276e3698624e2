"""The largest data that are tabulated. Each limit lies above real use and catches a mistake."""

MOST_ANSWERS = 40
MOST_ITEMS = 2_000
MOST_PERIODS = 1_200
MOST_GROUP_PERIODS = 250_000
MOST_FRACTIONAL_LEVELS = 50

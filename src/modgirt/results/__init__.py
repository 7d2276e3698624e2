"""Tables, predictions and files, each a function of a fit's tree alone."""

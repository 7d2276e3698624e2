"""Put every draw in one frame: standardise, rotate, align, order and sign."""

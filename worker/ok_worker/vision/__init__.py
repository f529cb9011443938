"""Recognition: arrays in, boxes out."""

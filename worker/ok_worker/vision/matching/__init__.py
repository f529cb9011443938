"""Finding one picture in another."""

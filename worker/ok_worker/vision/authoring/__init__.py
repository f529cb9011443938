"""Making features from screenshots."""

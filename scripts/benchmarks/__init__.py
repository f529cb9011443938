"""What `scripts/bench` runs. Each ratio has both of its sides measured in the one run."""

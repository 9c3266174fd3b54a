"""The panels. Each repaints only the lines that changed, since every byte crosses the network."""

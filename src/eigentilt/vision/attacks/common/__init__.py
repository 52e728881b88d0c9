"""What the attacks are built from. Every attack goes through `batches.in_batches`."""

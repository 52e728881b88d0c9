"""The prediction at every rank of the row reconstruction, and the (k, p) point of Jere et al."""

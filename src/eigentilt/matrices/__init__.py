"""Tables of any kind and size, as matrices that are read in pieces."""

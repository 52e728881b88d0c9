"""A user's network behind one interface, and its faster copies."""

"""Faster copies of a network and threads to run them on. Labels stay those of the float32 model."""

"""The calls of `eigentilt.vision` that read and write files: one for each image command."""

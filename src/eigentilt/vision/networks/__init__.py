"""The user's network as a `Classifier`, with a loader for each kind of model."""

"""The terms of the default model. Each is a basis with a learnt prior."""

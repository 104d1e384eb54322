"""Encoders, windows, batching, embeddings and the one gradient loop. Torch is imported by submodules only."""

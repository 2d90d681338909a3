"""The warp G, and wavelets of G(x)."""

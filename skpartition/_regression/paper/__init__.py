"""Pham Ngoc's three estimators, and their sum over several features."""

"""The two displays. matplotlib is imported only when one is used."""

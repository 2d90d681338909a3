"""Binary partitions: the tree type, and the searches that grow one."""

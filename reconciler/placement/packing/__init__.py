"""Whether pods fit nodes: those that the inventory declares, and those that a cluster was seen to have."""

"""The labelling page: its labels on disk, the learning behind it, and its server."""

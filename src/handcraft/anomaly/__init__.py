"""Finding flaws by the distance of each patch to the nearest good one."""

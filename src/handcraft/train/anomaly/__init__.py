"""Learning what good parts look like."""

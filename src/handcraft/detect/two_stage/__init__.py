"""Propose, straighten, then judge: a class-blind scan, and a second stage that places and names what it finds."""

"""The parts of an image index: descriptions, the tables that hold them, and ranking."""

"""Reading and writing images, video and text, and finding the files that a user means."""

"""Reading what users bring: images, folders and annotations."""

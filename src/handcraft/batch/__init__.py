"""Running a model over many images and videos, and writing what it finds as it goes."""

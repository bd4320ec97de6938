"""Writing models for OpenCV, and as C for devices without Python."""

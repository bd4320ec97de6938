"""OpenCV's own ways: its XML files, its scan plan and its grouping."""

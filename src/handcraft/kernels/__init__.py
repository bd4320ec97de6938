"""What compiled code stands on: the compile decorator, vector lanes, threads and buffers."""

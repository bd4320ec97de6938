"""Drawn parts whose poses are known exactly. A part is a function that says which points (x + iy) lie in it."""

import numpy as np

SIDE = 120  # of an example


def box(z, x, y, width, height):
    return (abs(z.real - x) < width / 2) & (abs(z.imag - y) < height / 2)


def bracket(z):
    return (box(z, -25, 0, 30, 90) | box(z, 0, 32, 80, 26)) & (abs(z + 25 + 25j) > 8) & (abs(z - 25 - 32j) > 6)


def ring(z):
    return (abs(z) < 48) & (abs(z) > 22)


def drilled_ring(z):
    return ring(z) & (abs(z - 35) > 5) & (abs(z + 35) > 5)


def notched_ring(z):
    return ring(z) & ~box(z, 22, 0, 14, 10)


def gear(z, teeth=12):
    return (abs(z) < 44 + np.clip(12 * np.cos(teeth * np.angle(z)), -6, 6)) & (abs(z) > 15)


def keyed_gear(z):
    return gear(z) & ~box(z, 16, 0, 12, 8)


def bar(z):
    return box(z, 0, 0, 100, 20)


def cover(part, size, x, y, angle=0.0, scale=1.0):
    """How much of each pixel of an image of (width, height) the part covers."""
    reach, shares = int(SIDE * 0.6 * scale), np.zeros(size[::-1])
    left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
    window = shares[top : int(y) + reach, left : int(x) + reach]
    rows, columns = np.indices(window.shape)
    for step in range(13):  # a lattice, which gives 13 levels along either axis
        z = columns + left + (step + 0.5) / 13 - x + 1j * (rows + top + (step * 5 % 13 + 0.5) / 13 - y)
        window += part(z * np.exp(1j * np.radians(angle)) / scale) / 13
    return shares


def scene(placed, size=(400, 300), ground=200, shade=60, noise=0.0):
    """Of (part, x, y, angle, scale) on a ground that is a grey level or an image."""
    pixels = np.zeros(size[::-1]) + ground
    for part, *pose in placed:
        pixels += cover(part, size, *pose) * (shade - pixels)
    return (pixels + np.random.default_rng(0).normal(0, noise, pixels.shape)).round().clip(0, 255).astype(np.uint8)


def example(part):
    return scene([(part, SIDE / 2, SIDE / 2)], (SIDE, SIDE))

"""Every operation on vectors against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest

from handcraft.kernels import lanes
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import convert, load, put, store

pytestmark = pytest.mark.kernel


@kernel
def _on_integers(left, right, out):
    a, b = load(left, 0, 32), load(right, 0, 32)
    store(out, 0, a + b)
    store(out, 32, a - b)
    store(out, 64, -(a * 3))
    store(out, 96, (a & b) | (~a ^ 5))
    store(out, 128, (a >> 2) + (b << 1))
    store(out, 160, lanes.minimum(a, b))
    store(out, 192, lanes.maximum(a, 7))
    store(out, 224, lanes.add_saturated(a, b))
    store(out, 256, lanes.subtract_saturated(a, b))
    store(out, 288, lanes.select((a < b) | (a == 0), a, 1))
    store(out, 320, lanes.running_total(a))
    store(out, 352, lanes.count_ones(a))
    store(out, 384, lanes.interleave(lanes.part(a, 0, 16, 2), lanes.part(b, 1, 16, 2)))
    store(out, 416, lanes.join(lanes.part(a, 16, 16, 1), lanes.part(b, 0, 16, 1)))
    put(out, 448, lanes.total(a))
    put(out, 449, lanes.lane(b, 31))
    put(out, 450, lanes.at(left, 3))
    return lanes.bits(a >= b)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
@pytest.mark.parametrize("seed", range(3))
def test_integers_wrap_and_saturate_in_their_own_type(dtype, seed):
    limits, random = np.iinfo(dtype), np.random.default_rng(seed)
    a, b = random.integers(limits.min, limits.max, (2, 32), dtype, endpoint=True)
    a[:3], b[:3] = (limits.min, limits.max, 0), (limits.max, limits.max, limits.min)
    wide, out = a.astype(np.int64), np.zeros(451, dtype)
    assert _on_integers(a, b, out) == sum(1 << int(place) for place in np.flatnonzero(a >= b))
    expected = [
        *(a + b, a - b, -(a * 3), (a & b) | (~a ^ 5), (a >> 2) + (b << 1), np.minimum(a, b), np.maximum(a, 7)),
        *((wide + b).clip(limits.min, limits.max), (wide - b).clip(limits.min, limits.max)),
        *(np.where((a < b) | (a == 0), a, 1), a.cumsum(dtype=dtype), np.bitwise_count(a.view(f"u{a.itemsize}"))),
        *(np.c_[a[::2], b[1::2]].ravel(), a[16:], b[:16], [a.sum(dtype=dtype), b[31], a[3]]),
    ]
    np.testing.assert_array_equal(out, np.concatenate(expected))


@kernel
def _on_floats(left, right, out):
    a, b = load(left, 0, 8), load(right, 0, 8)
    store(out, 0, (a + b) * (1 - a) / b)
    store(out, 8, lanes.square_root(lanes.absolute(a)))
    store(out, 16, lanes.floor(-a))
    store(out, 24, lanes.minimum(a, b) - lanes.maximum(a, 0))
    store(out, 32, lanes.multiply_add(a, b, 2))
    put(out, 40, lanes.total(a))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats(dtype):
    a, b = (np.random.default_rng(0).integers(-99, 99, (2, 8)) / 4 + 0.125).astype(dtype)  # exact, fused or not
    _on_floats(a, b, out := np.zeros(41, dtype))
    parts = (a + b) * (1 - a) / b, np.sqrt(abs(a)), np.floor(-a), np.minimum(a, b) - np.maximum(a, 0), a * b + 2
    np.testing.assert_array_equal(out, np.concatenate([*parts, [a.sum()]]))


@kernel
def _across_types(table, places, words, found, out):
    store(found, 0, lanes.look_up(load(table, 0, 32), load(places, 0, 32)))
    store(out, 0, lanes.multiply_pairs(load(words, 0, 16), load(words, 16, 16)))
    store(out, 8, lanes.multiply_pairs(load(words, 0, 8), load(words, 8, 8)))
    store(out, 12, lanes.reinterpret(load(table, 0, 32), np.int32))
    store(out, 20, convert(load(table, 0, 8), np.int32) + convert(load(words, 0, 8), np.int32))
    store(out, 28, convert(convert(load(words, 0, 8), np.float32) / 4, np.int32))
    store(out, 36, lanes.ramp(np.int32, 8) + lanes.splat(2.0, np.int32, 8) + convert(load(words, 0, 8) > 0, np.int32))
    return lanes.lowest_bit(lanes.bits(load(places, 0, 32) > 9)), lanes.count_ones(words[0])


def test_tables_products_and_conversions():
    random = np.random.default_rng(0)
    table, places = random.integers(0, 256, 32, np.uint8), random.integers(0, 16, 32, np.uint8)
    words, found, out = random.integers(-32767, 32767, 32, np.int16), np.zeros(32, np.uint8), np.zeros(44, np.int32)
    ones = (int(words[0]) % 2**64).bit_count()
    assert _across_types(table, places, words, found, out) == (np.argmax(places > 9), ones)
    np.testing.assert_array_equal(found, table[places + np.arange(32) // 16 * 16])
    wide = words.astype(np.int64)
    pairs = [(wide[:count] * wide[count : 2 * count]).reshape(-1, 2).sum(1) for count in (16, 8)]
    others = table.view(np.int32), table[:8] + wide[:8], np.trunc(wide[:8] / 4), np.arange(8) + 2 + (wide[:8] > 0)
    np.testing.assert_array_equal(out, np.concatenate([*pairs, *others]))


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="only with NUMBA_BOUNDSCHECK=1")
def test_a_vector_that_overhangs_its_array_is_caught():
    with pytest.raises(IndexError, match="outside"):
        _on_floats(np.ones(7), np.ones(8), np.zeros(41))


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="the processor is already chosen")
def test_all_of_it_holds_on_a_generic_processor_with_bounds_checks():
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stdout


@kernel
def _wide_look_up(table, places, found):
    lanes.prefetch(table, 1 << 40)
    store(found, 0, lanes.look_up(load(table, 0, 64), load(places, 0, 64)))


def test_each_sixteen_of_64_indices_read_their_own_table_and_a_stray_prefetch_is_harmless():
    random = np.random.default_rng(0)
    table, places = random.integers(0, 256, 64, np.uint8), random.integers(0, 16, 64, np.uint8)
    _wide_look_up(table, places, found := np.zeros(64, np.uint8))
    np.testing.assert_array_equal(found, table[np.arange(64) // 16 * 16 + places])

"""`memoised`, a private unit."""

import gc
import weakref

from gpureduce._memo import memoised


class Device:
    pass


def test_numbers_of_different_types_have_their_own_results():
    listed = memoised(lambda number: [number])
    assert listed(1) is listed(1)
    assert [type(listed(number)[0]) for number in (1, 1.0, True)] == [int, float, bool]


def test_only_the_latest_results_are_kept():
    listed = memoised(lambda number: [number], 2)
    first, _, third = listed(1), listed(2), listed(3)
    assert listed(3) is third and listed(1) is not first


def test_results_stay_with_their_device_and_do_not_keep_it_alive():
    listed, devices = memoised(lambda device, number: [device, number]), [Device(), Device()]
    assert listed(devices[0], 1) is listed(devices[0], 1)
    assert listed(devices[1], 1) == [devices[1], 1]
    dropped = weakref.ref(devices.pop())
    gc.collect()
    assert dropped() is None

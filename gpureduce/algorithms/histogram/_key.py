"""`gr.bins`: an element's bin as its key."""

from __future__ import annotations

from collections.abc import Callable

from gpureduce.algorithms.histogram._records import (
    BinRange,
    bin_count,
    bins_on_host,
    check_ranges,
    finite_range,
    record_bytes,
    ruler_scope,
    write_records,
)
from gpureduce.gpu._code import flags, mounted
from gpureduce.groups._keys import Key, KeyNumbers, looked_up
from gpureduce.groups._kinds import Along
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import widened
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._proxies import ConstantBuffer, Proxy, Scratch
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


def bin_key(
    values: KeyNumbers,
    bins: int | tuple[float, ...],
    range: BinRange,
    as_input: Callable[[], SelectedInput],
    captures: Captures,
) -> Key:
    """`as_input` gives `values` as an input, which is read first if there is no `range`."""
    value, count = widened(values.dtype), bin_count(bins)
    records: Proxy
    if known := bins_on_host(bins, range, value):
        records = ConstantBuffer(known.record)
    else:
        records = scratch = Scratch(record_bytes(count, value))

        def write(recording: Recording) -> None:
            assert not isinstance(range, tuple)
            if isinstance(ends := range, View):
                check_ranges(ends)
            elif ends is None:
                input = as_input()
                ends = finite_range(recording, input, Along.of(input.shape))
            write_records(recording, scratch, count, value, ends)

        captures.preludes.append(write)
    code = mounted("source", "inputs/bins.wesl", ruler_scope(value) | flags("ONE_RECORD"))
    return Key(looked_up(values, code, {"records": records}), (count,))

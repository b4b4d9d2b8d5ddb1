"""What to write here in place of a habit from NumPy or another library, or of a misspelling."""

from __future__ import annotations

import difflib
import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn, ParamSpec, TypeVar

from gpureduce._errors import ArgumentTypeError

P = ParamSpec("P")
T = TypeVar("T")


def _by_each_word(table: Mapping[str, str]) -> dict[str, str]:
    return {word: advice for words, advice in table.items() for word in words.split()}


# The operators, by their own names and by those that other libraries have for them.
_OPERATORS = {
    name: f"ops.{name}"
    for name in (
        *("fsum", "norm", "minmax", "absmax", "argmin", "argmax", "first", "last", "stats"),
        *("sum", "prod", "min", "max", "count", "any", "all", "mean", "var", "std"),
    )
} | _by_each_word(
    {
        "add total": "ops.sum",
        "multiply mul product": "ops.prod",
        "amin minimum": "ops.min",
        "amax maximum": "ops.max",
        "aminmax ptp": "ops.minmax",
        "len size": "ops.count",
        "logical_or": "ops.any",
        "logical_and": "ops.all",
        "average avg": "ops.mean",
        "variance": "ops.var",
        "describe": "ops.stats",
    }
)
# What is no operator, and the call that does it. `{}` stands for further keywords.
_CALLS = _by_each_word(
    {
        "median": "gr.Quantiles(values, 0.5{})",
        "quantile quantiles": "gr.Quantiles(values, q{})",
        "percentile": "gr.Quantiles(values, q / 100{})",
        "histogram hist": "gr.Histogram(values, bins{})",
        "cumsum cumulative_sum scan prefixscan": "gr.PrefixScan(values{})",
        "cumprod cumulative_prod": "gr.PrefixScan(values, ops.prod{})",
        "cummax": "gr.PrefixScan(values, ops.max{})",
        "cummin": "gr.PrefixScan(values, ops.min{})",
        "sort sorted": "gr.Sort(values{})",
        "argsort": "gr.Sort(values, indices=True{})",
        "unique value_counts nunique mode": "gr.Unique(values{})",
        "topk top_k nlargest": "gr.TopK(values, k{})",
        "select filter compress": "gr.Select(values, where=condition{})",
        "nonzero flatnonzero": "gr.Select(values, mask=values, indices=True{})",
    }
)
_REDUCTIONS = {
    "count_nonzero": "gr.reduce(values, ops.count, mask=values{})",
    "bincount": "gr.reduce(labels, ops.count, by=labels{})",
    "dot": "gr.reduce(gr.zip(a, b), ops.sum, transform=lambda a, b: a * b{})",
}

# Advice for a keyword, or for "Class.keyword". Advice of the form "name=..." is given only if the
# call takes `name`.
_KEYWORDS = _by_each_word(
    {
        "ddof correction unbiased": "give it to the operator, as in ops.var(ddof=1)",
        "dim dims axes": "axis=",
        "keepdim": "keepdims=",
        "skipna nan_policy omitnan ignore_nan dropna": 'skip="nan"',
        "nodata fill_value missing_value": "skip=, with the number",
        "labels groupby group_by": "by=",
        "minlength num_groups n_groups": "groups=",
        "component channel channels": "source_component=",
        "interpolation": "method=",
        "quantiles": "q=",
        "func function operator": "op=",
        "dtype": "convert the array with astype, or its elements with transform=",
        "initial": "only gr.PrefixScan starts from a value, so combine it with the result",
        "size footprint kernel_size rolling": "window=",
        "mode cval pad padding min_periods": "a window is cut at the edges. For padding, pad the "
        "source",
        "center centered origin": "a window is centred, or with trailing=True ends at its element",
        "stride strides step": "tile_size=, or slice the result of a window",
        "bins": "write gr.Histogram(values, bins), or group with by=gr.bins(values, bins)",
        "block blocking": "wait=",
        "density": "divide the counts by counts.sum() * np.diff(edges)",
        "Sort.reverse Sort.ascending": "descending=True",
        "Sort.key": "transform=, with indices=True to get the order of the source",
        "Sort.kind Sort.stable": "leave it out, since every sort is stable",
        "TopK.descending TopK.ascending TopK.smallest": "largest=False for the smallest",
        "TopK.sorted": "leave it out, since the result is always in order",
        "PrefixScan.inclusive": "exclusive=True to leave each element out of its own result",
        "PrefixScan.reverse": "scan values[::-1] of a host array, and turn the result round",
        "Unique.return_counts": "leave it out, since the result is always (values, counts)",
        "Unique.return_inverse Unique.return_index": "np.searchsorted(found.values, values) gives "
        "each element's place in the result, and gr.Sort(values, indices=True) their order",
        "Unique.axis Unique.by Unique.segments Unique.tile_size": "to count each group's values, "
        "write gr.Histogram(values, bins, ...) with that grouping",
        "Accumulate.axis Accumulate.by Accumulate.segments Accumulate.tile_size": "accumulate "
        "a work that groups, as in gr.Accumulate(gr.ReduceBuffer(values, op, axis=0), op)",
        "Select.tile_size Sort.tile_size PrefixScan.tile_size": "for tiles, give each element its "
        "tile's number with by=",
        "Pyramid.axis Pyramid.by Pyramid.segments Pyramid.tile_size": "for one level, write "
        "gr.reduce(values, op, ...) with that grouping",
        "Select.weights Sort.weights Unique.weights TopK.weights Map.weights": "they would weigh "
        "nothing here, so zip them with the source, and use transform",
        "Select.out Unique.out": "only the GPU knows its result's length, so read its output",
        "Accumulate.trailing": "its window always ends at the latest run",
        "dask.device dask.pipeline_cache": "each worker uses its own gr.default_device()",
        "dask.out": "the result is a Dask array, so compute it or store it",
        "dask.weights": "gr.Quantiles takes weights, for an array that one GPU can sort",
        "dask.segments dask.tile_size dask.regions dask.window": "it groups by axis and by. The "
        "classes and gr.reduce take a Dask array too, and read it in this process",
        "asarray.dtype": "convert it first, as in gr.asarray(values.astype(dtype))",
    }
)
_EXAMPLES = {
    "op": "ops.sum",
    "q": "0.5 for the median",
    "k": "10",
    "dtype": "np.float32",
    "identity": "0 for a sum",
    "bins": "64",
}
# What a call with too many arguments probably meant.
_SURPLUS = {
    "bins": "give the range as a tuple, (low, high)",
    "vectors": "to read several sources together, write gr.zip(x, y, z)",
}
# NumPy's methods that a gr.Array lacks, other than those that `call_for` knows.
_METHODS = _by_each_word(
    {
        "astype": "gr.Map(values, dtype=dtype)",
        "copy": "gr.Map(values)",
        "clip round abs": "gr.Map(values, function)",
        "ravel flatten squeeze": "values.reshape(shape)",
        "tolist item get cpu to_numpy": "values.numpy()",
        "fill": "values.write(number)",
    }
)
# What a GPU function cannot call or capture, by its name or its package.
_IN_FUNCTIONS = _by_each_word(
    {
        "array asarray stack": "For a vector, write a tuple or a list",
        "outer": "Write [a * b for a in p for b in q]",
        "mean": "Write sum(p) / len(p)",
        "digitize": "To group by bins, write by=gr.bins(values, edges)",
        "functools": "Write a lambda that calls the function",
        "dask xarray pandas torch": "Make it a number or a NumPy array outside the function",
    }
)


def call_for(name: str) -> str | None:
    """How to compute what other libraries call `name`."""
    name = name.lower()
    skip = ', skip="nan"' * name.startswith("nan")
    name = name.removeprefix("nan")
    if name in _OPERATORS:
        return f"gr.reduce(values, {_OPERATORS[name]}{skip})"
    if name in _CALLS:
        return f"{_CALLS[name].format(skip)}.reduce_sync()"
    return _REDUCTIONS[name].format(skip) if name in _REDUCTIONS else None


def for_operator(given: Any) -> str:
    """What to write in place of something that was given as an operator."""
    if isinstance(given, list | tuple | dict):
        return "for several at once, write ops.fuse(low=ops.min, high=ops.max)"
    name = given if isinstance(given, str) else getattr(given, "__name__", "")
    plain = name.lower().removeprefix("ops.").removeprefix("nan")
    if plain in _OPERATORS:
        return f"write {_OPERATORS[plain]}" + ', with skip="nan"' * name.lower().startswith("nan")
    if call := call_for(name):
        return f"for that, write {call}"
    if close := _closest(name, _OPERATORS):
        return f"did you mean {_OPERATORS[close]}?"
    if name == "fuse":
        return "call it, as in ops.fuse(low=ops.min, high=ops.max)"
    if callable(given):
        return "for a function of two values, write gr.BinOp(function, identity)"
    return f"ops has {', '.join(sorted({each[4:] for each in _OPERATORS.values()}))}"


def for_source(given: Any) -> str:
    """Empty, or a clause to add to the error for something that was given as a source."""
    if isinstance(given, str | os.PathLike):
        return '; open a file first, as with np.load(path, mmap_mode="r")'
    if isinstance(given, Iterator | set):
        return "; make an array of it with np.fromiter(items, dtype)"
    if type(given).__name__ in ("Bins", "Among"):
        return "; it is a key, so write gr.reduce(values, ops.count, by=key)"
    return "; give one of its values" * isinstance(given, Mapping)


def for_method(name: str) -> str | None:
    """What to write in place of a method that NumPy's arrays have."""
    return _METHODS.get(name) or call_for(name)


def for_captured(value: Any) -> str | None:
    """What to write in place of a value that a GPU function cannot call or capture."""
    if hasattr(value, "_describe"):
        return "Capture a gr.Array of a pygfx buffer's present items instead: source[...]()"
    is_numpy_s = str(getattr(value, "__module__", "")).startswith("numpy")
    package = type(value).__module__.partition(".")[0]
    return _IN_FUNCTIONS.get(getattr(value, "__name__", "") if is_numpy_s else package)


def for_shape(shape: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    """Empty, or a clause for an array that would broadcast if it lay along another axis."""
    if len(shape) != 1 or shape[0] not in wanted[:-1]:
        return ""
    axis = wanted.index(shape[0])
    return f"; to lay it along axis {axis}, write array[:{', None' * (len(wanted) - 1 - axis)}]"


def for_keyword(subject: str, name: str, known: Collection[str]) -> str | None:
    """What to write in place of a keyword that `subject` does not take."""
    owner = "dask" if subject.startswith("gpureduce.dask.") else subject
    if advice := _KEYWORDS.get(f"{owner}.{name}") or _KEYWORDS.get(name):
        keyword, is_keyword, _ = advice.partition("=")
        if not (is_keyword and keyword.isidentifier()):
            return advice
        if keyword in known:
            return f"write {advice}"
    close = _closest(name, known)
    return close and f"did you mean {close}=?"


def _closest(name: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), 1, 0.72)), None)


def unknown_keyword(subject: str, name: str, known: Collection[str]) -> ArgumentTypeError:
    offered = ", ".join(sorted(known)) or "no keywords, so give it to the work"
    advice = for_keyword(subject, name, known) or f"it takes {offered}"
    return ArgumentTypeError(f"{subject} takes no {name!r}; {advice}")


def refuse_attribute(module: str, name: str, known: Iterable[str]) -> NoReturn:
    """For a module's `__getattr__`."""
    call, close = call_for(name), _closest(name, known)
    advice = f"; write {call}" if call else f"; did you mean {close}?" if close else ""
    raise AttributeError(f"module {module!r} has no attribute {name!r}{advice}")


def advising(function: Callable[P, T], subject: str | None = None) -> Callable[P, T]:
    """The function, with the library's error for arguments that do not fit its signature."""

    @functools.wraps(function)
    def advised(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            # With no frame but this one, the error came before the function began.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            name = subject or function.__qualname__.removesuffix(".__init__").rpartition(".")[2]
            raise _misfit(name, inspect.signature(function), len(args), kwargs, error) from None

    return advised


def _misfit(
    subject: str, signature: inspect.Signature, given: int, names: Collection[str], error: TypeError
) -> ArgumentTypeError:
    given -= "self" in signature.parameters
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    known = [p.name for p in parameters if p.kind != p.VAR_KEYWORD and p.name[0] != "_"]
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    placed = [p for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
    if unknown := [name for name in names if name not in known and not takes_any]:
        return unknown_keyword(subject, unknown[0], known)
    form = f"{subject}({', '.join(p.name for p in placed)})"
    if given > len(placed):
        examples = " or ".join(f"{name}=" for name in ("axis", "where") if name in known)
        by_name = "give any others by name" + f", such as {examples}" * bool(examples)
        return ArgumentTypeError(
            f"{subject} takes {len(placed)} argument{'s' * (len(placed) != 1)} by position, as in "
            f"{form}, not {given}; {_SURPLUS.get(subject, by_name)}"
        )
    needed = [p for p in placed if p.default is p.empty]
    form = f"{subject}({', '.join(p.name for p in needed)})"
    for each in needed[given:]:
        if each.name not in names:
            example = f", such as {_EXAMPLES[each.name]}" if each.name in _EXAMPLES else ""
            return ArgumentTypeError(f"{form} needs its {each.name}{example}")
    return ArgumentTypeError(str(error))

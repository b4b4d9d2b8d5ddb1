"""What `help` and an editor show: signatures, docstrings and their examples, and result types."""

import doctest
import enum
import importlib
import inspect
import pickle
import re

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ir, ops, results

MODULES = "", ".ops", ".results", ".dask", ".pygfx", ".tensors", ".testing", ".wesl", ".ir"
VALUES = np.float32([3, 1, 4, 1, 5])


def public_objects():
    for module in (importlib.import_module(f"gpureduce{name}") for name in MODULES):
        yield module.__name__, module
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            # `Work` stands for the members that its subclasses inherit.
            is_work = isinstance(value, type) and gr.Work in value.__mro__[1:]
            inherited = dir(gr.Work) if is_work else ()
            for member in dir(value) if isinstance(value, type) else ():
                found = inspect.getattr_static(value, member)
                function = getattr(found, "fget", getattr(found, "__func__", found))
                is_ours = inspect.isfunction(function) and "gpureduce" in function.__module__
                if is_ours and member[0] != "_" and member not in inherited:
                    yield f"{module.__name__}.{name}.{member}", function


PUBLIC = dict(public_objects())
# `Numbers` is an alias, with the docstring of NumPy's array.
WITH_EXAMPLES = [
    name
    for name, value in PUBLIC.items()
    if ">>>" in str(value.__doc__) and value is not results.Numbers
]
# Users catch an exception and pick a member of an enum. They call neither.
CALLED = {
    name: value
    for name, value in PUBLIC.items()
    if (inspect.isfunction(value) or inspect.isclass(value))
    and not name.startswith(("gpureduce.results.", "gpureduce.pygfx.ReducePass.render"))
    and value not in (gr.Work, gr.Stream)
    and not (inspect.isclass(value) and issubclass(value, Exception | enum.Enum))
}


def parameters_of(function):
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_prints_what_it_says(name, device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"gr": gr, "ops": ops, "np": np, "__name__": "example"}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_gives_exactly_the_parameters(name):
    text = inspect.getdoc(CALLED[name])
    assert text
    section = re.search(r"^Args:\n(( .*\n?)+)", text, re.MULTILINE)
    documented = re.findall(r"^    \**(\w+):", section[1] if section else "", re.MULTILINE)
    taken = [p for p in parameters_of(CALLED[name]) if p.name != "cls" and p.annotation != "Never"]
    assert sorted(documented) == sorted(p.name for p in taken)
    assert [p.name for p in taken if p.annotation is p.empty] == []


def test_each_function_that_has_a_result_says_what_it_is():
    silent = [
        name
        for name, value in CALLED.items()
        if inspect.isfunction(value)
        and "." not in value.__qualname__
        and value.__annotations__["return"] not in (None, "None")
        and "Returns:" not in value.__doc__
    ]
    assert silent == []


def test_each_class_function_and_operator_has_its_own_example():
    """The IR's nodes mean nothing alone, so the example of `Kernel` stands for them all."""
    main = {
        name: value
        for name, value in CALLED.items()
        if "." not in value.__qualname__
        and (value is ir.Kernel or value.__module__ != ir.Kernel.__module__)
    }
    main |= {name: getattr(ops, name) for name in ops.__all__}
    assert [name for name, each in main.items() if ">>>" not in each.__doc__] == []
    assert len({getattr(ops, name).__doc__ for name in ops.__all__}) == len(ops.__all__)


def test_the_keywords_that_type_checkers_see_are_the_real_ones():
    """`reduce`, and the overloads of the histograms, repeat their keywords in a TypedDict."""
    from gpureduce.api._types import ReduceKeywords, SharedKeywords
    from gpureduce.dask import _HistogramKeywords, histogram

    def keywords(function):
        return {p.name for p in parameters_of(function) if p.kind == p.KEYWORD_ONLY}

    assert {*ReduceKeywords.__annotations__} == keywords(gr.reduce)
    assert {*SharedKeywords.__annotations__, "axis", "sums"} == keywords(gr.Histogram)
    assert {*_HistogramKeywords.__annotations__, "sums"} == keywords(histogram)


@pytest.mark.parametrize(
    ("compute", "kind"),
    [
        (lambda: gr.reduce(VALUES, ops.minmax), results.MinMax),
        (lambda: gr.reduce(VALUES, ops.stats), results.Stats),
        (lambda: gr.reduce(VALUES, ops.fuse(peak=ops.argmax, total=ops.sum)), results.Fields),
        (lambda: gr.Histogram(VALUES, 2).reduce_sync(), results.Counts),
        (lambda: gr.Histogram(VALUES, 2, sums=True).reduce_sync(), results.CountsAndSums),
        (lambda: gr.TopK(VALUES, 2).reduce_sync(), results.Best),
        (lambda: gr.Unique(VALUES).reduce_sync(), results.Distinct),
    ],
)
def test_a_result_has_the_type_that_can_be_imported(compute, kind):
    result = compute()
    copy = pickle.loads(pickle.dumps(result))
    assert isinstance(result, kind)
    assert isinstance(copy, kind)
    np.testing.assert_equal(copy._asdict(), result._asdict())


def test_a_property_that_a_class_lacks_is_refused_unless_it_asks_for_nothing():
    top = gr.TopK(VALUES, 2, weights=None, window=None, trailing=False)
    top.weights = None
    with pytest.raises(gr.ReduceError, match="TopK takes no weights"):
        top.weights = VALUES
    with pytest.raises(gr.ReduceError, match="TopK takes no weights"):
        gr.TopK(VALUES, 2, weights=VALUES)
    assert top.reduce_sync().values.tolist() == [5, 4]

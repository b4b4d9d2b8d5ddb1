import numpy as np
import pytest

from gpureduce import ReduceError
from gpureduce.testing import run_compute
from gpureduce.wesl import WeslError
from tests.support import is_opengl, need_features, not_on_opengl
from tests.wesl.support import write_files

MAIN = "@compute @workgroup_size(1) fn main()"
OUT = "@buffer var<storage, read_write>"
RESULTS = f"{OUT} results: array<f32, 4>;"


@pytest.mark.parametrize(
    ("element", "dtype", "unwritten"),
    [
        ("f32", "f4", -999),
        ("i32", "i4", -999),
        ("u32", "u4", 2**32 - 999),
        ("f16", "f2", -999),
        ("u64", "u8", 2**64 - 999),
    ],
)
def test_unwritten_slots_show(device, element, dtype, unwritten):
    need_features(device, *{"f16": ["shader-f16"], "u64": ["shader-int64"]}.get(element, []))
    found = run_compute(
        f"{'enable f16;' * (element == 'f16')} {OUT} a: array<{element}, 3>; {MAIN} {{ a[1] = 7; }}"
    )
    assert found["a"].dtype == dtype
    assert found["a"].tolist() == [unwritten, 7, unwritten]


def test_every_read_write_buffer_is_returned_without_padding(device):
    not_on_opengl(device, "@align and @size are refused")
    found = run_compute(
        f"""struct Inner {{ v: vec3u, @size(12) n: i32 }}
        struct Outer {{ first: f32, inner: array<Inner, 2>, @align(64) m: mat2x3f }}
        {OUT} outer: Outer; {OUT} points: array<vec3f, 2>; {OUT} count: atomic<u32>;
        {OUT} unused: vec2i; @buffer var<storage> fixed: f32;
        {MAIN} {{
            outer.inner[1] = Inner(vec3(1, 2, 3), -4);
            outer.m = mat2x3f(1, 2, 3, 4, 5, 6);
            points[1] = vec3(7, 8, fixed);
            atomicStore(&count, 5u);
        }}"""
    )
    assert list(found) == ["outer", "points", "count", "unused"]
    assert found["outer"]["first"] == -999
    assert found["outer"]["inner"]["v"].tolist() == [[2**32 - 999] * 3, [1, 2, 3]]
    assert found["outer"]["inner"]["n"].tolist() == [-999, -4]
    assert found["outer"]["m"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert found["points"].tolist() == [[-999] * 3, [7, 8, -999]]
    assert found["count"] == 5
    assert found["unused"].tolist() == [-999, -999]


@pytest.mark.directx
def test_inputs_fill_buffers_and_set_run_time_lengths():
    points = np.random.default_rng(0).normal(size=(3, 5)).T
    found = run_compute(
        f"""struct Move {{ scale: f32, by: vec3f }}
        struct Item {{ id: u32, at: vec2f }}
        struct Items {{ total: u32, items: array<Item> }}
        @buffer var<uniform> how: Move; {OUT} points: array<vec3f>; {OUT} list: Items;
        {MAIN} {{
            for (var i = 0u; i < arrayLength(&points); i++) {{
                points[i] = points[i] * how.scale + how.by;
            }}
            list.total = arrayLength(&list.items) + list.items[2].id;
        }}""",
        inputs={
            "points": points,
            "how": {"scale": 2, "by": [1, 2, 3]},
            "list": {"items": np.array([(10,), (20,), (30,)], [("id", "i8")])},
        },
    )
    np.testing.assert_allclose(found["points"], points * 2 + [1, 2, 3], atol=1e-6)
    assert found["list"]["total"] == 33
    assert (found["list"]["items"]["at"] == -999).all()


@pytest.mark.parametrize(("groups", "shape"), [(3, (1, 1, 3)), ((2, 3, 4), (4, 3, 2))])
def test_main_runs_over_the_workgroups(groups, shape):
    found = run_compute(
        f"""{OUT} seen: array<array<array<i32, 4>, 4>, 4>;
        @compute @workgroup_size(1)
        fn main(@builtin(workgroup_id) id: vec3u) {{ seen[id.z][id.y][id.x] = 1; }}""",
        dispatch_workgroups=groups,
    )
    expected = np.full((4, 4, 4), -999)
    expected[tuple(map(slice, shape))] = 1
    np.testing.assert_array_equal(found["seen"], expected)


def test_conditions_and_constants_shape_the_buffers():
    found = run_compute(
        f"""@if(wide) {OUT} a: array<f32, constants::N>; @else {OUT} b: f32;
        {MAIN} {{ a[0] = constants::LOW; a[1] = constants::BIG; a[2] = 0x1.8p-1f; }}""",
        conditions={"wide": True},
        constants={"N": 3, "LOW": -0.5, "BIG": np.finfo("f4").max},
    )
    assert list(found) == ["a"]
    assert found["a"].tolist() == [-0.5, np.finfo("f4").max, 0.75]


def texels_of(kind):
    return run_compute(
        f"""@test_texture({kind}, 8, 4) var image: texture_2d<f32>;
        {OUT} texels: array<array<vec4f, 8>, 4>;
        @compute @workgroup_size(8, 4) fn main(@builtin(local_invocation_id) at: vec3u) {{
            texels[at.y][at.x] = textureLoad(image, at.xy, 0);
        }}"""
    )["texels"]


def test_test_textures_show_their_patterns():
    assert (texels_of("solid") == 1).all()
    ramp = np.tile(np.linspace(0, 1, 8), (4, 1))
    np.testing.assert_allclose(texels_of("gradient")[..., 1], ramp, atol=1 / 255)
    checks = [[0, 0, 1, 1, 0, 0, 1, 1], [1, 1, 0, 0, 1, 1, 0, 0]] * 2
    assert texels_of("checkerboard")[..., 0].tolist() == checks
    noise = texels_of("noise")
    assert len(np.unique(noise[..., :3])) > 50
    assert (noise[..., 3] == 1).all()
    np.testing.assert_array_equal(noise, texels_of("noise"))


def test_opengl_refuses_the_layouts_that_it_would_ignore(device):
    source = f"struct S {{ @size(16) a: u32, b: u32 }} {OUT} s: S; {MAIN} {{ s.b = 3; }}"
    if is_opengl(device):
        with pytest.raises(RuntimeError, match="ignores @align and @size"):
            run_compute(source)
    else:
        assert run_compute(source)["s"]["b"] == 3


def test_samplers_filter_as_asked(device):
    not_on_opengl(device, "two samplers of one texture are refused")
    found = run_compute(
        f"""@test_texture(gradient, 2, 1) var image: texture_2d<f32>;
        @sampler(linear) var blend: sampler; @sampler(nearest) var pick: sampler; {RESULTS}
        {MAIN} {{
            results[0] = textureSampleLevel(image, blend, vec2(0.375, 0.5), 0).r;
            results[1] = textureSampleLevel(image, pick, vec2(0.375, 0.5), 0).r;
        }}"""
    )
    np.testing.assert_allclose(found["results"][:2], [0.25, 0], atol=0.01)


def test_variables_with_their_own_bindings_are_filled_from_inputs():
    source = f"""@group(2) @binding(0) var<uniform> gain: u32;
        @binding(0) @group(0) var image: texture_2d<u32>;
        @group(0) @binding(0) var<uniform> not_used: u32;
        {OUT} total: vec4u; {MAIN} {{ total = gain * textureLoad(image, vec2(1, 0), 0); }}"""
    found = run_compute(source, inputs={"gain": 3, "image": [[1, 2], [3, 4]]})
    assert found["total"].tolist() == [6, 0, 0, 3]
    with pytest.raises(WeslError, match="give its contents in `inputs`"):
        run_compute(source)


@pytest.fixture
def project(tmp_path):
    entry = f"{RESULTS} {MAIN} {{ results[0] = package::util::ANSWER; }}"
    files = {"sum.wgsl": entry, "algorithms/sum.wgsl": entry, "util.wesl": "const ANSWER = 42;"}
    write_files(tmp_path / "gpu", files)
    return write_files(tmp_path, {"wesl.toml": '[package]\nroot = "gpu"'})


@pytest.mark.parametrize(
    "name", ["sum.wgsl", "algorithms/sum.wgsl", "package::algorithms::sum", "gpu/sum.wgsl"]
)
def test_a_module_is_named_by_file_or_by_path(project, name):
    assert run_compute(module_name=name, project_dir=project)["results"][0] == 42


def test_the_project_is_the_nearest_folder_upward_with_a_manifest(project, monkeypatch):
    monkeypatch.chdir(project / "gpu/algorithms")
    source = f"import package::util::ANSWER; {RESULTS} {MAIN} {{ results[0] = ANSWER; }}"
    assert run_compute(source)["results"][0] == 42
    write_files(
        project,
        {"gpu/algorithms/pyproject.toml": "", "gpu/algorithms/util.wesl": "const ANSWER = 7;"},
    )
    assert run_compute(module_name="sum.wgsl")["results"][0] == 7


def test_an_imported_buffer_keeps_its_declared_name():
    found = run_compute(
        f"{MAIN} {{ let results = 1.0; lib::results[0] = results; }}",
        packages={"lib": {"lib.wesl": RESULTS}},
    )
    assert found["results"][0] == 1


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (f"{MAIN} {{}}", "@buffer var<storage, read_write> results"),
        (RESULTS, "has no `main`"),
        (f"{RESULTS} fn main() {{}}", "not a compute entry point"),
        (f"@buffer var<private> a: u32; {MAIN} {{}}", "storage or uniform"),
        (f"@buffer const a = 1; {MAIN} {{}}", "on a `var`"),
        (f"{OUT} a: array<u32, 500000000>; {MAIN} {{}}", "this device binds|exceeds limit"),
        (f"{RESULTS} @test_texture(plaid, 1, 1) var t: texture_2d<f32>; {MAIN} {{}}", "solid, "),
        (f"{RESULTS} @test_texture(solid, 0, 1) var t: texture_2d<f32>; {MAIN} {{}}", "positive"),
        (f"{RESULTS} @test_texture(solid, 1, 999999) var t: texture_2d<f32>; {MAIN} {{}}", "most"),
        (f"{RESULTS} @test_texture(solid, 1, 1) var t: texture_3d<f32>; {MAIN} {{}}", "texture_2d"),
        (f"{RESULTS} @sampler(cubic) var s: sampler; {MAIN} {{}}", "linear"),
        (f"{RESULTS} @compute @workgroup_size(4096) fn main() {{}}", "cannot run"),
    ],
)
def test_a_shader_that_cannot_run_says_why(source, complaint):
    with pytest.raises(WeslError, match=complaint):
        run_compute(source)


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ({"module_name": "a.wgsl"}, ValueError, "not both"),
        ({"src": None}, ValueError, "either"),
        ({"src": None, "module_name": "gone.wgsl"}, WeslError, "no module gone.wgsl"),
        ({"inputs": {}}, ValueError, "no length"),
        ({"inputs": {"data": []}}, ValueError, "at least one"),
        ({"inputs": {"dta": [1, 2]}}, ValueError, "did you mean `data`"),
        ({"inputs": {"data": [1, 2, 3]}}, ValueError, r"shape \(3,\)"),
        ({"inputs": {"data": [1, -2]}}, ValueError, "-2, which does not fit uint32"),
        ({"inputs": {"data": [1, 2.5]}}, ValueError, "2.5, which does not fit uint32"),
        ({"inputs": {"data": "12"}}, ValueError, "real numbers"),
        ({"inputs": [1, 2]}, TypeError, "names to arrays"),
        ({"packages": ["maths"]}, TypeError, "packages must be a mapping"),
        ({"device": "gpu"}, TypeError, "device must be"),
        ({"dispatch_workgroups": 1.5}, TypeError, "an integer or three"),
        ({"dispatch_workgroups": (1, 1, 1, 1)}, ValueError, "up to three"),
        ({"dispatch_workgroups": 2**20}, ValueError, "from 0 to"),
    ],
)
def test_bad_arguments_are_named(arguments, error, complaint):
    valid = {"src": f"{OUT} data: array<vec2u>; {MAIN} {{}}", "inputs": {"data": [1, 2]}}
    with pytest.raises(error, match=complaint) as caught:
        run_compute(**valid | arguments)
    assert isinstance(caught.value, ReduceError)


@pytest.mark.parametrize(
    ("variable", "given", "complaint"),
    [
        ("var t: texture_2d<f32>", [[1], [1, 2]], "`t` is not an array"),
        ("var t: texture_2d<f32>", np.zeros((2, 2, 0)), "1 to 4"),
        ("var t: sampler", "linear", "takes no input"),
    ],
)
def test_a_bad_input_for_a_texture_or_a_sampler_is_named(variable, given, complaint):
    source = f"{RESULTS} @group(0) @binding(0) {variable}; {MAIN} {{ _ = t; }}"
    with pytest.raises(ReduceError, match=complaint):
        run_compute(source, inputs={"t": given})

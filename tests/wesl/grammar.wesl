// A valid shader that uses as much of the WGSL grammar as fits in one file.
diagnostic(off, derivative_uniformity);

alias Row = array<vec2<f32>, (8 >> 1)>;
alias Grid = array<array<vec2<u32>, 2>, select(2, 3, 1 < 2)>;;

/* outer /* nested */ still a comment: import a::b; */
const HEX = 0x1.8p+1f + 0X.8P-1 + 0x1p-126 + 1e3 + 2.E-2f + .5 + 3.;
const MASK: u32 = ~0u ^ 0xFFu;
const größe = 4;
const_assert größe > 1 && (größe < 5);
@id(7) override gain: f32 = 1.0;
override steps = 2u;

struct Particle {
    @align(32) position: vec3f,
    @size(16) mass: f32,
    basis: mat3x2<f32>,
}
struct Store { count: atomic<u32>, grid: Grid, items: array<Particle> }
struct Varyings {
    @builtin(position) @invariant position: vec4f,
    @location(0) @interpolate(flat, either) id: u32
}

@group(0) @binding(0) var<storage, read_write> store: Store;
@group(0) @binding(1,) var image: texture_storage_2d<rgba8unorm, write>;
var<private> row: Row;
var<workgroup> tile: array<u32, größe * 2>;

fn bump(p: ptr<function, vec2<i32>>, by: i32,) {
    (*p).x += by;
    (*p)[1]--;
    *p = -*p;
}

@must_use
fn classify(n: i32) -> u32 {
    var total: u32;
    var pair: vec2<i32>= vec2(n, - -n);
    bump(&pair, 1,);
    switch n {
        case 0, 1,: { total = 1; }
        case 2 { total <<= 1u; }
        case 3, default { total >>= 1u; }
    }
    for (var i = 0; i < n; i++) {
        if i % 2 == 0 { continue; } else if (i > 8) { break; } else { total |= 2u; }
    }
    for (;;) { break; }
    while total < 4u || n > 99 { total += 1u; break; }
    loop {
        let next = total + 1u;
        continuing { total = next; break if next >= 9u; }
    }
    { const local = 3; const_assert local != 2; ; }
    _ = array(1, 2, 3)[pair.yx.x & 1];
    return bitcast<u32>(HEX) & (total * MASK);
}

@compute @workgroup_size(größe, 1)
fn main(@builtin(local_invocation_index) lane: u32) {
    tile[lane] = classify(i32(lane)) + steps;
    workgroupBarrier();
    atomicAdd(&store.count, tile[0] + arrayLength(&store.items));
    textureStore(image, vec2u(lane), vec4(row[0], gain, 1));
}

@fragment
fn shade(in: Varyings) -> @location(0) vec4f {
    if !(in.id <= 1u) { discard; }
    return in.position;
}

// A bitonic network over the entries in workgroup memory. A thread takes 16 at a time, whose numbers
// differ in four neighbouring bits, and so makes up to four steps of the network in its registers.
//
// An entry is a key, followed with PLACES by the element's place in its line, which keeps the sort stable.

const HELD: u32 = constants::HELD;

// Four entries, by word. Only keys of 64 bits have a high word.
struct Entries { high: vec4u, low: vec4u, place: vec4u }

var<workgroup> high_words: array<u32, HELD>;
var<workgroup> low_words: array<u32, HELD>;
var<workgroup> place_words: array<u32, HELD>;

// Spreads the entries that threads take together over the memory banks.
fn swizzled(numbers: vec4u) -> vec4u {
    return numbers ^ (numbers / 16u % 32u);
}

// `at` is swizzled.
fn entries_at(at: vec4u) -> Entries {
    var four = Entries();
    @if(VALUE_64) four.high = vec4(high_words[at.x], high_words[at.y], high_words[at.z], high_words[at.w]);
    four.low = vec4(low_words[at.x], low_words[at.y], low_words[at.z], low_words[at.w]);
    @if(PLACES) four.place = vec4(place_words[at.x], place_words[at.y], place_words[at.z], place_words[at.w]);
    return four;
}

fn set_entry(at: vec4u, four: Entries, k: u32) {
    @if(VALUE_64) high_words[at[k]] = four.high[k];
    low_words[at[k]] = four.low[k];
    @if(PLACES) place_words[at[k]] = four.place[k];
}

fn set_entries(at: vec4u, four: Entries) {
    set_entry(at, four, 0u);
    set_entry(at, four, 1u);
    set_entry(at, four, 2u);
    set_entry(at, four, 3u);
}

fn chosen(a: Entries, b: Entries, takes_b: vec4<bool>) -> Entries {
    return Entries(select(a.high, b.high, takes_b), select(a.low, b.low, takes_b), select(a.place, b.place, takes_b));
}

fn order(a: ptr<function, Entries>, b: ptr<function, Entries>) {
    let x = *a;
    let y = *b;
    @if(!VALUE_64 && !PLACES) {
        (*a).low = min(x.low, y.low);
        (*b).low = max(x.low, y.low);
    }
    @else {
        var swaps = y.low < x.low;
        @if(PLACES) swaps |= (y.low == x.low) & (y.place < x.place);
        @if(VALUE_64) swaps = (y.high < x.high) | ((y.high == x.high) & swaps);
        *a = chosen(x, y, swaps);
        *b = chosen(y, x, swaps);
    }
}

alias Sixteen = array<Entries, 4>;

// Two steps of the network: with `far` between the fours that lie two apart, then with `near` between
// neighbours.
fn two_steps(given: Sixteen, far: bool, near: bool) -> Sixteen {
    var a = given[0];
    var b = given[1];
    var c = given[2];
    var d = given[3];
    if far {
        order(&a, &c);
        order(&b, &d);
    }
    if near {
        order(&a, &b);
        order(&c, &d);
    }
    return Sixteen(a, b, c, d);
}

fn across(s: Sixteen, k: u32) -> Entries {
    return Entries(
        vec4(s[0].high[k], s[1].high[k], s[2].high[k], s[3].high[k]),
        vec4(s[0].low[k], s[1].low[k], s[2].low[k], s[3].low[k]),
        vec4(s[0].place[k], s[1].place[k], s[2].place[k], s[3].place[k]),
    );
}

fn transposed(s: Sixteen) -> Sixteen {
    return Sixteen(across(s, 0u), across(s, 1u), across(s, 2u), across(s, 3u));
}

// A run that must fall is kept with its bits inverted, so that every step orders upward.
// An entry is inverted here if its number has an odd number of the bits of `inverting`.
fn inverted_at(numbers: vec4u, inverting: u32) -> Entries {
    let four = entries_at(swizzled(numbers));
    let bits = numbers & vec4(inverting);
    let flips = select(vec4u(), ~vec4u(), (bits != vec4u()) & ((bits & (bits - 1u)) == vec4u()));
    return Entries(four.high ^ flips, four.low ^ flips, four.place ^ flips);
}

// Makes the steps for the bits from `end` down, at most four. Every thread must call this.
fn make_steps(thread_index: u32, end: u32, inverting: u32) {
    let lowest = max(end, 4u) - 4u;
    let step = 1u << lowest;
    let first = (thread_index & ~(step - 1u)) * 16u + (thread_index & (step - 1u)) + vec4(0u, 1u, 2u, 3u) * step;
    workgroupBarrier();
    var s = Sixteen();
    if inverting == 0u {
        s = Sixteen(entries_at(swizzled(first)), entries_at(swizzled(first + 4u * step)), entries_at(swizzled(first + 8u * step)), entries_at(swizzled(first + 12u * step)));
    } else {
        s = Sixteen(
            inverted_at(first, inverting),
            inverted_at(first + 4u * step, inverting),
            inverted_at(first + 8u * step, inverting),
            inverted_at(first + 12u * step, inverting),
        );
    }
    s = transposed(two_steps(transposed(two_steps(s, end >= 4u, end >= 3u)), end >= 2u, true));
    set_entries(swizzled(first), s[0]);
    set_entries(swizzled(first + 4u * step), s[1]);
    set_entries(swizzled(first + 8u * step), s[2]);
    set_entries(swizzled(first + 12u * step), s[3]);
}

// Sorts each run of 2^bits entries. Every thread must call this, and a barrier must follow.
fn sort_runs(thread_index: u32, bits: u32) {
    for (var merged = 1u; merged <= bits; merged++) {
        // Runs of this size rise and fall in turns, as those of half the size did. The last all rise.
        var inverting = ((3u << merged) / 2u) & ((1u << bits) - 2u);
        for (var end = merged; end > 0u; end -= min(end, 4u)) {
            make_steps(thread_index, end, inverting);
            inverting = 0u;
        }
    }
}

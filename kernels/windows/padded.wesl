// The elements for quantiles of windows, in an array that is padded so that every window lies within it.
//
// An *entry* is the complement of an element's sort code, and 0 where there is no element. So the
// zeros that a buffer starts with serve as the padding. With PRESENCE an element can have the entry 0
// too, and a second array tells which exist. With WEIGHTED that array has their weights.

import gpureduce::element::Value;
import gpureduce::inputs::coordinates::along_line;
import gpureduce::order::Unsigned;
import gpureduce::radix::value_of;
import gpureduce::soft::double;

@if(WEIGHTED) alias Share = double::F64;
@else alias Share = u32;

@if(STAGES) var<storage, read_write> entries: array<Unsigned>;
@else var<storage, read> entries: array<Unsigned>;
@if(STAGES) var<storage, read_write> shares: array<Share>;
@else var<storage, read> shares: array<Share>;

// Where a result's window starts. The package `source` gives that for each result.
fn corner_of(result: u32) -> u32 {
    source::enter(0u);
    return source::fetch(along_line(vec4(result)), false)[0][0];
}

fn is_less(a: Unsigned, b: Unsigned) -> bool {
    @if(VALUE_64) return gpureduce::wide::is_less(a, b);
    @else return a < b;
}

fn lesser(a: Unsigned, b: Unsigned) -> Unsigned {
    @if(VALUE_64) return select(a, b, is_less(b, a));
    @else return min(a, b);
}

fn greater(a: Unsigned, b: Unsigned) -> Unsigned {
    @if(VALUE_64) return select(a, b, is_less(a, b));
    @else return max(a, b);
}

// What an element counts for: 1 or its weight. It is 0 where there is none.
fn share_at(place: u32, entry: Unsigned) -> Share {
    @if(WEIGHTED || PRESENCE) return shares[place];
    @elif(VALUE_64) return min(entry.x | entry.y, 1u);
    @else return min(entry, 1u);
}

fn element_of(entry: Unsigned) -> Value {
    return value_of(~entry);
}

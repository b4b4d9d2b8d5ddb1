// Reads numbers of 8 to 64 bits from a buffer of words.
// A position counts numbers. For 64 bits it counts words, since such a field may start at any word.

alias Number = constants::Element;

// Four numbers, which one load brings. Numbers of 64 bits take two loads.
@if(PACKED_8) alias Four = u32;
@elif(PACKED_16) alias Four = vec2u;
@else alias Four = vec4u;

// Two views of the same bytes. Only the first reaches a tail that is shorter than a `Four`.
var<storage, read> words: array<u32>;
var<storage, read> fours: array<Four>;

// The number whose bits start `shift` bits into `word`.
fn decode(word: u32, shift: u32) -> Number {
    @if(PACKED_8) const bits = 8u;
    @elif(PACKED_16) const bits = 16u;
    @if(PACKED_BOOL) return u32(((word >> shift) & 0xffu) != 0u);
    @elif(PACKED_BFLOAT) return bitcast<f32>((word >> shift) << 16u);
    @elif(PACKED_HALF) return unpack2x16float(word >> shift).x;
    // Shifting back down extends the sign, if `Number` has one.
    @elif(PACKED_8 || PACKED_16) return bitcast<Number>(word << (32u - bits - shift)) >> (32u - bits);
    // A narrow integer that is stored in 32 bits. A grouped TopK pads short groups with the greatest 32-bit integer.
    @elif(PACKED_CLAMPED) return min(bitcast<Number>(word), Number(constants::GREATEST));
    @else return bitcast<Number>(word);
}

// With PACKED_SOFT the device lacks the type, and a number stays as its two words.
fn joined(pair: vec2u) -> Number {
    @if(PACKED_SOFT) return pair;
    @else return bitcast<Number>((u64(pair.y) << 32u) | u64(pair.x));
}

fn read_number(position: u32) -> Number {
    @if(PACKED_8) return decode(words[position / 4u], position % 4u * 8u);
    @elif(PACKED_16) return decode(words[position / 2u], position % 2u * 16u);
    @elif(PACKED_64) return joined(vec2(words[position], words[position + 1u]));
    @else return decode(words[position], 0u);
}

fn read_numbers(at: vec4u) -> array<Number, 4> {
    return array(read_number(at.x), read_number(at.y), read_number(at.z), read_number(at.w));
}

// Four numbers, from a position that is a multiple of four.
fn read_four(position: u32) -> array<Number, 4> {
    let w = fours[position / 4u];
    @if(PACKED_8) return array(decode(w, 0u), decode(w, 8u), decode(w, 16u), decode(w, 24u));
    @elif(PACKED_16) return array(decode(w.x, 0u), decode(w.x, 16u), decode(w.y, 0u), decode(w.y, 16u));
    @elif(PACKED_64) {
        let next = fours[position / 4u + 1u];
        return array(joined(w.xy), joined(w.zw), joined(next.xy), joined(next.zw));
    }
    @else return array(decode(w.x, 0u), decode(w.y, 0u), decode(w.z, 0u), decode(w.w, 0u));
}

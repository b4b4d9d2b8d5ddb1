// Reads numbers of 8 to 64 bits from a buffer of words. A position counts numbers, not bytes.

import gpureduce::load::quad::Stored;

// Four numbers, which one load brings.
@if(PACKED_8) alias Four = u32;
@elif(PACKED_16) alias Four = vec2u;
@else alias Four = vec4u;

// Two views of the same bytes. Only the first reaches a tail that is shorter than a `Four`.
@group(0) @binding(9) var<storage, read> source_words: array<u32>;
@group(0) @binding(10) var<storage, read> source_fours: array<Four>;

// The number whose bits start `shift` bits into `word`.
fn decode(word: u32, shift: u32) -> Stored {
    @if(PACKED_8) const bits = 8u;
    @elif(PACKED_16) const bits = 16u;
    @if(PACKED_BOOL) return u32(((word >> shift) & 0xffu) != 0u);
    @elif(PACKED_BFLOAT) return bitcast<f32>((word >> shift) << 16u);
    @elif(PACKED_16 && !STORED_INTEGER) return unpack2x16float(word >> shift).x;
    // Shifting back down extends the sign, if `Stored` has one.
    @elif(PACKED_8 || PACKED_16) return bitcast<Stored>(word << (32u - bits - shift)) >> (32u - bits);
    @else return bitcast<Stored>(word);
}

fn read_number(position: u32) -> Stored {
    @if(PACKED_8) return decode(source_words[position / 4u], position % 4u * 8u);
    @elif(PACKED_16) return decode(source_words[position / 2u], position % 2u * 16u);
    @elif(STORED_64) {
        let high = u64(source_words[2u * position + 1u]);
        return bitcast<Stored>((high << 32u) | u64(source_words[2u * position]));
    }
    @else return decode(source_words[position], 0u);
}

fn read_numbers(at: vec4u) -> vec4<Stored> {
    return vec4(read_number(at.x), read_number(at.y), read_number(at.z), read_number(at.w));
}

// The numbers at positions `4 * four` and on.
fn read_four(four: u32) -> vec4<Stored> {
    @if(STORED_64) return read_numbers(4u * four + vec4u(0u, 1u, 2u, 3u));
    @else let w = source_fours[four];
    @if(PACKED_8) return vec4(decode(w, 0u), decode(w, 8u), decode(w, 16u), decode(w, 24u));
    @elif(PACKED_16) return vec4(decode(w.x, 0u), decode(w.x, 16u), decode(w.y, 0u), decode(w.y, 16u));
    @elif(!STORED_64) return bitcast<vec4<Stored>>(w);
}

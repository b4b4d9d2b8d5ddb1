// Writes the value of each channel of each element, or 0 where the element is left out. A thread has one
// batch.
//
// With TO_FLAT the values go to the package `flat`, in source order. With TO_ARRAY they go to the package
// `strided`, at a position that a side input gives. Both packages are copies of outputs/array.wesl. With
// TO_TEXELS they go to a texture, and the bits of that position hold a texel's x, y and z.

import gpureduce::fold::lift::index_of;
import gpureduce::outputs::texel::texel_words;
import gpureduce::soft::value::bits_of;
import gpureduce::walks::batch::{STRIDE, THREADS, first_quad, read_batch};
import gpureduce::walks::quad::{CHANNELS, Quad};
import gpureduce::wide::Wide;

struct ValuesJob {
    first_tile: vec3u,
    planes: u32,
    // Where x, y and z start within the bits of an index, and how many bits each has.
    texel_shifts: vec3u,
    // Which of an element's numbers is the first channel.
    first_number: u32,
    texel_masks: vec3u,
    // With FOURS, so many tiles are whole, and are written with wide stores.
    wide_tiles: u32,
}

var<uniform> values_job: ValuesJob;

fn value_bits(quad: Quad, k: u32, channel: u32) -> Wide {
    let x = quad.channels[channel % source::CHANNELS][k];
    var bits = Wide();
    // Where an element is left out, `transform` may not be meant for it.
    if selection::is_selected(x) {
        bits = bits_of(selection::value(x, channel));
    }
    return bits;
}

fn write_channel(quad: Quad, k: u32, plane: u32, channel: u32) {
    let bits = value_bits(quad, k, channel);
    let number = values_job.first_number + plane * CHANNELS + channel;
    @if(TO_FLAT) flat::store(quad.index[k], number, bits);
    @if(TO_ARRAY) strided::store(index_of(quad.channels[0][k], 0u), number, bits);
    @if(TO_TEXELS && VALUE_64) {
        texel_words[2u * channel] = bits.x;
        texel_words[2u * channel + 1u] = bits.y;
    }
    @elif(TO_TEXELS) texel_words[channel] = bits.x;
}

fn write_element(quad: Quad, k: u32, plane: u32) {
    if quad.inside[k] {
        write_channel(quad, k, plane, 0u);
        @if(CHANNELS_2) write_channel(quad, k, plane, 1u);
        @if(CHANNELS_3) write_channel(quad, k, plane, 2u);
        @if(CHANNELS_4) write_channel(quad, k, plane, 3u);
        @if(TO_TEXELS) {
            let place = vec3(index_of(quad.channels[0][k], 0u)) >> values_job.texel_shifts;
            texels::store(0u, place & values_job.texel_masks, 0u);
        }
    }
}

fn write_quad(quad: Quad, plane: u32) {
    write_element(quad, 0u, plane);
    write_element(quad, 1u, plane);
    write_element(quad, 2u, plane);
    write_element(quad, 3u, plane);
}

// A quad's numbers count through the channels of each element in turn.
fn nth_number(quad: Quad, nth: u32) -> Wide {
    return value_bits(quad, nth / CHANNELS, nth % CHANNELS);
}

fn write_four(quad: Quad, place: u32, four: u32) {
    let first = 4u * four;
    let numbers = array(nth_number(quad, first), nth_number(quad, first + 1u), nth_number(quad, first + 2u), nth_number(quad, first + 3u));
    flat::store_four(place * CHANNELS + four, numbers);
}

// `place` is the quad's number in the chunk.
fn write_whole_quad(quad: Quad, place: u32) {
    write_four(quad, place, 0u);
    @if(CHANNELS_2) write_four(quad, place, 1u);
    @if(CHANNELS_3) write_four(quad, place, 2u);
    @if(CHANNELS_4) write_four(quad, place, 3u);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = values_job.first_tile + workgroup;
    let plane = select(0u, tile.y, values_job.planes > 1u);
    walk::enter(tile);
    @if(FOURS) if tile.x < values_job.wide_tiles {
        let batch = read_batch(tile, thread_index, 0u, 1u, true);
        let first = first_quad(thread_index, tile.x, 1u);
        write_whole_quad(batch[0], first);
        @if(BATCH_2) write_whole_quad(batch[1], first + STRIDE);
        @if(BATCH_4) write_whole_quad(batch[2], first + 2u * STRIDE);
        @if(BATCH_4) write_whole_quad(batch[3], first + 3u * STRIDE);
    } else {
        // Only the end of a chunk comes here, so a loop serves, and is less to compile.
        for (var quad = thread_index; quad < constants::BATCH * THREADS; quad += THREADS) {
            write_quad(walk::read_quad(tile, quad, false), plane);
        }
    }
    @else {
        let batch = read_batch(tile, thread_index, 0u, 1u, false);
        write_quad(batch[0], plane);
        @if(BATCH_2) write_quad(batch[1], plane);
        @if(BATCH_4) write_quad(batch[2], plane);
        @if(BATCH_4) write_quad(batch[3], plane);
    }
}

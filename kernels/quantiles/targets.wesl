// Radix selection. Each element has an unsigned *key* in the same order, which is cut into *digits*.
//
// A *target* is an element that is wanted by its *target rank*, its place in sorted order. Each pass finds
// one more digit of the target's key, by counting the next digit of the elements that share the target's
// *prefix*: the digits found so far. The elements with one prefix are a *bucket*. A bucket is numbered as the
// first target that lies in it, and has that row of the table of counts.
//
// A channel has a target for each q, in rising order, and this list is a *side*. To interpolate, a second
// side has the element after each target of the first. With TOP_K, the only target is the k-th best element.

// The least significant word is first. No digit lies in two words.
@if(VALUE_64 && TOP_K) alias RadixKey = vec3u;
@elif(VALUE_64 || TOP_K) alias RadixKey = vec2u;
@else alias RadixKey = u32;

// How many values this pass's digit can have. A row of the table has a cell for each.
const DIGITS: u32 = constants::DIGITS;
const NO_TARGET = 0xffffffffu;

struct Target {
    // The digits that are not known yet are zeros.
    prefix: RadixKey,
    // The target's rank among the elements with that prefix.
    target_rank: u32,
    // With CELL_WITNESS, the bits of one of those elements.
    witness: u32,
    // How many elements have that prefix.
    @if(TOP_K) bucket_size: u32,
}

// How many of a channel's selected elements are numbers, and how many NaN.
struct ElementCounts { numbers: u32, nans: u32 }

struct RadixJob {
    // The bits of a key that are known, and those of this pass's digit.
    prefix_mask: vec4u,
    digit_mask: vec4u,
    // Where that digit is in its word.
    shift: u32,
    side_targets: u32,
    channel_targets: u32,
}

var<uniform> radix_job: RadixJob;
// The targets as the pass before left them.
var<storage, read> known_targets: array<Target>;

fn as_key(words: vec4u) -> RadixKey {
    @if(VALUE_64 && TOP_K) return words.xyz;
    @elif(VALUE_64 || TOP_K) return words.xy;
    @else return words.x;
}

fn as_words(key: RadixKey) -> vec4u {
    @if(VALUE_64 && TOP_K) return vec4(key, 0u);
    @elif(VALUE_64 || TOP_K) return vec4(key, 0u, 0u);
    @else return vec4(key, 0u, 0u, 0u);
}

fn is_before(first: RadixKey, second: RadixKey) -> bool {
    let a = as_words(first);
    let b = as_words(second);
    return (a.z < b.z) | ((a.z == b.z) & ((a.y < b.y) | ((a.y == b.y) & (a.x < b.x))));
}

fn is_same(a: RadixKey, b: RadixKey) -> bool {
    return all(as_words(a) == as_words(b));
}

// Mixes a key's words into one. If only one word is not zero, the result is that word.
fn one_word(key: RadixKey) -> u32 {
    let words = as_words(key);
    return words.x ^ words.y ^ words.z;
}

// With TOP_K, a key's first word is the index, and the others are the value.
fn top_word(key: RadixKey) -> u32 {
    @if(VALUE_64) return key.z;
    @else return key.y;
}

fn prefix_of(key: RadixKey) -> RadixKey {
    return key & as_key(radix_job.prefix_mask);
}

fn digit_of(key: RadixKey) -> u32 {
    return one_word(key & as_key(radix_job.digit_mask)) >> radix_job.shift;
}

fn followed_by(prefix: RadixKey, digit: u32) -> RadixKey {
    return prefix | (RadixKey(digit << radix_job.shift) & as_key(radix_job.digit_mask));
}

fn known_target(channel: u32, nth_target: u32) -> Target {
    return known_targets[channel * radix_job.channel_targets + nth_target];
}

fn cell_of(bucket: u32, digit: u32) -> u32 {
    return bucket * DIGITS + digit;
}

// The first pass has one row, followed by a cell that counts NaN.
const NAN_CELL = DIGITS;

fn bucket_on_side(channel: u32, first: u32, prefix: RadixKey) -> u32 {
    var low = first;
    var high = first + radix_job.side_targets - 1u;
    while low < high {
        let middle = (low + high) / 2u;
        if is_before(known_target(channel, middle).prefix, prefix) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return select(NO_TARGET, low, is_same(known_target(channel, low).prefix, prefix));
}

// The result decides which threads reach a barrier, so DirectX's compiler allows the function only one
// `return`.
fn bucket_of(channel: u32, prefix: RadixKey) -> u32 {
    var bucket = bucket_on_side(channel, 0u, prefix);
    if bucket == NO_TARGET && radix_job.side_targets != radix_job.channel_targets {
        bucket = bucket_on_side(channel, radix_job.side_targets, prefix);
    }
    return bucket;
}

// Radix selection. Each element has an unsigned *code* in the same order, which is cut into *digits*.
//
// A *goal* is an element of a known rank. Each pass finds one more digit of its code, by tallying
// the next digit of the elements that share its *prefix*, the digits found so far. Goals with the
// same prefix share a row of the table, that of the first of them: their *leader*.
//
// A channel has a goal for each q, in rising order. To interpolate it has a second such *side*,
// with the elements that follow those of the first. With TOP, the one goal is the k-th best element.

// The least significant word is first. No digit lies in two words.
@if(VALUE_64 && TOP) alias Code = vec3u;
@elif(VALUE_64 || TOP) alias Code = vec2u;
@else alias Code = u32;

// The cells of a row.
const DIGITS: u32 = constants::DIGITS;
const NO_GOAL = 0xffffffffu;

struct Goal {
    // The digits that are not known yet are zeros.
    prefix: Code,
    // Among the elements with that prefix.
    rank: u32,
    // With TALLY_WITNESS, the bits of one of them.
    witness: u32,
    // How many they are.
    @if(TOP) sharers: u32,
}

// How many of a channel's selected elements are numbers, and how many NaN.
struct Census { numbers: u32, nans: u32 }

struct SelectJob {
    // The bits of a code that are known, and those of this pass's digit.
    prefix_mask: vec4u,
    digit_mask: vec4u,
    // Where that digit is in its word.
    shift: u32,
    side_goals: u32,
    channel_goals: u32,
}

var<uniform> select_job: SelectJob;
// As the pass before left them.
var<storage, read> known_goals: array<Goal>;

fn as_code(words: vec4u) -> Code {
    @if(VALUE_64 && TOP) return words.xyz;
    @elif(VALUE_64 || TOP) return words.xy;
    @else return words.x;
}

fn as_words(code: Code) -> vec4u {
    @if(VALUE_64 && TOP) return vec4(code, 0u);
    @elif(VALUE_64 || TOP) return vec4(code, 0u, 0u);
    @else return vec4(code, 0u, 0u, 0u);
}

fn is_before(first: Code, second: Code) -> bool {
    let a = as_words(first);
    let b = as_words(second);
    return (a.z < b.z) | ((a.z == b.z) & ((a.y < b.y) | ((a.y == b.y) & (a.x < b.x))));
}

fn is_same(a: Code, b: Code) -> bool {
    return all(as_words(a) == as_words(b));
}

fn one_word(code: Code) -> u32 {
    let words = as_words(code);
    return words.x ^ words.y ^ words.z;
}

// With TOP, a code's first word is the index, and the others are the value.
fn top_word(code: Code) -> u32 {
    @if(VALUE_64) return code.z;
    @else return code.y;
}

fn prefix_of(code: Code) -> Code {
    return code & as_code(select_job.prefix_mask);
}

fn digit_of(code: Code) -> u32 {
    return one_word(code & as_code(select_job.digit_mask)) >> select_job.shift;
}

fn followed_by(prefix: Code, digit: u32) -> Code {
    return prefix | (Code(digit << select_job.shift) & as_code(select_job.digit_mask));
}

fn known_goal(channel: u32, goal: u32) -> Goal {
    return known_goals[channel * select_job.channel_goals + goal];
}

fn cell_of(leader: u32, digit: u32) -> u32 {
    return leader * DIGITS + digit;
}

// The first pass has one row, and this after it.
const NAN_CELL = DIGITS;

fn leader_on_side(channel: u32, first: u32, prefix: Code) -> u32 {
    var low = first;
    var high = first + select_job.side_goals - 1u;
    while low < high {
        let middle = (low + high) / 2u;
        if is_before(known_goal(channel, middle).prefix, prefix) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return select(NO_GOAL, low, is_same(known_goal(channel, low).prefix, prefix));
}

// It decides barriers, so DirectX's compiler needs it to have only one `return`.
fn leader_of(channel: u32, prefix: Code) -> u32 {
    var leader = leader_on_side(channel, 0u, prefix);
    if leader == NO_GOAL && select_job.side_goals != select_job.channel_goals {
        leader = leader_on_side(channel, select_job.side_goals, prefix);
    }
    return leader;
}

// Radix selection. Each element has an unsigned *code* in the same order, made of 8-bit *digits*.
//
// A *goal* is an element of a known rank. Each pass finds one more digit of its code, by tallying
// the next digit of the elements that share its *prefix*, the digits found so far. Goals with the
// same prefix share a row of the table, that of the first of them: their *leader*.
//
// A channel has a goal for each q, in rising order. To interpolate it has a second such *side*,
// with the elements that follow those of the first.

import gpureduce::soft::words::{shift_left, shift_right};
import gpureduce::wide;

@if(VALUE_SOFT) alias Code = wide::Wide;
@elif(VALUE_64) alias Code = u64;
@else alias Code = u32;

const DIGIT_BITS = 8u;
const DIGITS = 256u;
const NO_GOAL = 0xffffffffu;

struct Goal {
    prefix: Code,
    // Among the elements with that prefix.
    rank: u32,
    // With TALLY_WITNESS, the bits of one of them.
    witness: u32,
}

// How many of a channel's selected elements are numbers, and how many NaN.
struct Census { numbers: u32, nans: u32 }

struct SelectJob {
    side_goals: u32,
    channel_goals: u32,
    // Where this pass's digit is in a code.
    shift: u32,
    is_first_pass: u32,
}

var<uniform> select_job: SelectJob;
// As the pass before left them. Zeros at first.
var<storage, read> known_goals: array<Goal>;

fn is_before(a: Code, b: Code) -> bool {
    @if(VALUE_SOFT) return wide::is_less(a, b);
    @else return a < b;
}

fn is_same(a: Code, b: Code) -> bool {
    @if(VALUE_SOFT) return all(a == b);
    @else return a == b;
}

fn low_word(code: Code) -> u32 {
    @if(VALUE_SOFT) return code.x;
    @else return u32(code & Code(0xffffffffu));
}

fn without_last(code: Code, bits: u32) -> Code {
    @if(VALUE_SOFT) return shift_right(code, bits);
    @else return code >> bits;
}

fn followed_by(prefix: Code, digit: u32) -> Code {
    @if(VALUE_SOFT) return shift_left(prefix, DIGIT_BITS) | wide::from_u32(digit);
    @else return (prefix << DIGIT_BITS) | Code(digit);
}

fn known_goal(channel: u32, goal: u32) -> Goal {
    return known_goals[channel * select_job.channel_goals + goal];
}

// It follows a channel's rows.
fn nan_cell() -> u32 {
    return select_job.channel_goals * DIGITS;
}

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

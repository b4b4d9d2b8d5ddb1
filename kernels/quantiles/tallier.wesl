// Tallies the next digit of each element that has a goal's prefix.

import gpureduce::element::{Value, is_nan};
import gpureduce::walks::quad::CHANNELS;
import gpureduce::quantiles::code::code_of;
import gpureduce::quantiles::goals;
import gpureduce::quantiles::goals::{Code, DIGITS, DIGIT_BITS, NO_GOAL, is_same, known_goal, select_job};
import gpureduce::quantiles::hints;
import gpureduce::tally::table;

// With FEW_GOALS, the prefixes of a channel's four or fewer goals stay in registers.
var<private> prefixes: array<array<Code, 4>, CHANNELS>;

fn four_prefixes(channel: u32) -> array<Code, 4> {
    let four = min(vec4(0u, 1u, 2u, 3u), vec4(select_job.channel_goals - 1u));
    return array(
        known_goal(channel, four.x).prefix,
        known_goal(channel, four.y).prefix,
        known_goal(channel, four.z).prefix,
        known_goal(channel, four.w).prefix,
    );
}

fn begin(rank: u32, line: u32) {
    @if(!FEW_GOALS && !GROUPED) hints::fill(rank, line);
    @if(FEW_GOALS) prefixes[0] = four_prefixes(line);
    @if(FEW_GOALS && CHANNELS_2) prefixes[1] = four_prefixes(1u);
    @if(FEW_GOALS && CHANNELS_3) prefixes[2] = four_prefixes(2u);
    @if(FEW_GOALS && CHANNELS_4) prefixes[3] = four_prefixes(3u);
}

fn leader_of(channel: u32, prefix: Code) -> u32 {
    @if(GROUPED) return goals::leader_of(channel, prefix);
    @elif(FEW_GOALS) {
        let own = prefixes[channel];
        let same = vec4(is_same(own[0], prefix), is_same(own[1], prefix), is_same(own[2], prefix), is_same(own[3], prefix));
        return select(select(select(select(NO_GOAL, 3u, same.w), 2u, same.z), 1u, same.y), 0u, same.x);
    }
    @else return hints::leader_of(channel, prefix);
}

fn is_usual() -> bool {
    return true;
}

fn tally(x: Value, channel: u32, usual: bool) {
    let leading = goals::without_last(code_of(x), select_job.shift);
    let leader = leader_of(channel, goals::without_last(leading, DIGIT_BITS));
    if (leader != NO_GOAL) | is_nan(x) {
        let cell = leader * DIGITS + goals::low_word(leading) % DIGITS;
        let place = table::place_of(channel, select(cell, goals::nan_cell(), is_nan(x)));
        table::count(place);
        @if(TALLY_WITNESS) table::witness(place, bitcast<u32>(x));
    }
}

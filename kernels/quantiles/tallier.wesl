// Tallies the next digit of each element that has a goal's prefix. In the FIRST_PASS all have.

import gpureduce::element::{Value, is_nan};
import gpureduce::walks::quad::CHANNELS;
import gpureduce::quantiles::code::code_of;
import gpureduce::quantiles::goals;
import gpureduce::quantiles::goals::{Code, NO_GOAL, cell_of, digit_of, is_before, is_same, known_goal, select_job};
import gpureduce::quantiles::hints;
import gpureduce::quantiles::shortlist;
import gpureduce::tally::table;

// With FEW_GOALS, the prefixes of a channel's four or fewer goals stay in registers.
var<private> prefixes: array<array<Code, 4>, CHANNELS>;
var<private> index: u32 = 0u;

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
    @if(!FIRST_PASS && !FEW_GOALS && !GROUPED) hints::fill(rank, line);
    @if(FEW_GOALS) prefixes[0] = four_prefixes(line);
    @if(FEW_GOALS && CHANNELS_2) prefixes[1] = four_prefixes(1u);
    @if(FEW_GOALS && CHANNELS_3) prefixes[2] = four_prefixes(2u);
    @if(FEW_GOALS && CHANNELS_4) prefixes[3] = four_prefixes(3u);
}

fn is_usual() -> bool {
    return true;
}

fn count(x: Value, channel: u32, cell: u32) {
    let place = table::place_of(channel, cell);
    table::count(place);
    @if(TALLY_WITNESS) table::witness(place, bitcast<u32>(x));
}

@if(FIRST_PASS)
fn tally(x: Value, channel: u32, usual: bool) {
    let code = code_of(x, index);
    @if(TOP) {
        count(x, channel, cell_of(0u, digit_of(code)));
        gpureduce::choosing::rivals::note(code);
    }
    @else count(x, channel, select(cell_of(0u, digit_of(code)), goals::NAN_CELL, is_nan(x)));
}

// The elements before the goal are among the best too, and so stay on the shortlist.
@elif(TOP)
fn tally(x: Value, channel: u32, usual: bool) {
    let code = code_of(x, index);
    if !is_before(prefixes[0][0], goals::prefix_of(code)) {
        @if(COLLECTS) gpureduce::choosing::finalists::append(x, index);
        @else {
            shortlist::keep(x, index);
            if is_same(prefixes[0][0], goals::prefix_of(code)) {
                count(x, channel, cell_of(0u, digit_of(code)));
            }
        }
    }
}

// One NaN makes every quantile NaN, so it no longer matters where those are counted.
@else
fn tally(x: Value, channel: u32, usual: bool) {
    let code = code_of(x, index);
    let prefix = goals::prefix_of(code);
    @if(FEW_GOALS && !GROUPED) {
        let own = prefixes[channel];
        let same = vec4(is_same(own[0], prefix), is_same(own[1], prefix), is_same(own[2], prefix), is_same(own[3], prefix));
        if any(same) {
            follow(x, channel, select(select(select(3u, 2u, same.z), 1u, same.y), 0u, same.x), code);
        }
    }
    @else {
        @if(GROUPED) let leader = goals::leader_of(channel, prefix);
        @else let leader = hints::leader_of(channel, prefix);
        if leader != NO_GOAL {
            follow(x, channel, leader, code);
        }
    }
}

fn follow(x: Value, channel: u32, leader: u32, code: Code) {
    count(x, channel, cell_of(leader, digit_of(code)));
    @if(SHORTLISTS) shortlist::keep(x, index);
}

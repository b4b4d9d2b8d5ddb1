// Keeps an accumulator in a cell of a privatised table, for the operators that integer atomics can combine.
// The conditions say which operator it is:
//
// - None: `count`.
// - CELL_SUMS: `sum`, or `mean` if SUM_AND_COUNT is set too.
// - MOMENTS: `var`, `std` or `stats` of short integers, as moment_cells.wesl keeps them.
// - EXACT_SUM: `fsum`, whose elements exact_binner.wesl adds one by one.
// - CELL_MAXIMA: an operator whose words are each a least or a greatest key. XOR with the identity turns
//   either kind into a greatest unsigned number.
// - READS_TWICE: `argmax` or `argmin`. The first read finds the best score, and the SECOND_READ the least
//   index that has this score.
// - READS_TWICE and FIRST_OR_LAST: `first` or `last`. The score comes from the index, and the SECOND_READ
//   finds the element.

import gpureduce::ops::fsum;
import gpureduce::ops::mean::SHRINK;
import gpureduce::reduce::moment_cells::{add_moments, take_moments};
import gpureduce::soft::exact::encode_sum;
import gpureduce::soft::number::SINGLE;
import gpureduce::soft::value::exactly;
import gpureduce::privatised::drain::take;
import gpureduce::privatised::job::WORDS;
import gpureduce::privatised::sums::{MINUS_INFINITY, FIRST_WORD, PLUS_INFINITY, add_float, add_to_sum, add_wide, take_floats, take_sum};
import gpureduce::privatised::table;
import gpureduce::privatised::table::Place;

fn add_total(place: Place, total: gpureduce::ops::sum::Acc) {
    @if(INTEGER_SUMS) add_wide(place, FIRST_WORD, total);
    @else add_to_sum(place, total);
}

// The score as an unsigned number, where greater is better. It is zero for the identity.
fn score_word(a: op::Acc) -> u32 {
    @if(FIRST_OR_LAST) return a.priority.x + u32(a.priority.y == 0u);
    @else return bitcast<u32>(a.score ^ op::identity().score);
}

fn add_accumulator(channel: u32, a: op::Acc) {
    @if(SECOND_READ) if score_word(a) != table::first_word(channel) {
        return;
    }
    let place = table::place_of(channel, 0u);
    @if(SECOND_READ && FIRST_OR_LAST) table::raise(place, 1u, bitcast<u32>(a.bits));
    @elif(SECOND_READ) table::raise(place, 1u, ~a.index.x);
    @elif(READS_TWICE) table::raise(place, 0u, score_word(a));
    @elif(CELL_MAXIMA) {
        var words = accumulator_words::split(a);
        var flips = accumulator_words::split(op::identity());
        table::raise(place, 0u, words[0] ^ flips[0]);
        for (var word = 1u; word < WORDS; word++) {
            table::raise(place, word, words[word] ^ flips[word]);
        }
    }
    @elif(MOMENTS) add_moments(place, a);
    @elif(SUM_AND_COUNT) {
        _ = table::add(place, 0u, a.selected.x);
        add_total(place, a.total);
        @if(!VALUE_INTEGER && !BOUNDED) if a.large_total != 0.0 {
            var large = exactly(a.large_total);
            large.exponent += SHRINK;
            add_float(place, large, gpureduce::element::is_finite(a.large_total));
        }
    }
    @elif(CELL_SUMS) add_total(place, a);
    @else _ = table::add(place, 0u, a.x);
}

fn take_exact_sum(channel: u32) -> op::Acc {
    let infinities = min(take(channel, 0u, PLUS_INFINITY), 1u) * fsum::PLUS_INFINITY + min(take(channel, 0u, MINUS_INFINITY), 1u) * fsum::MINUS_INFINITY;
    var a = fsum::shifted(vec2u(), 0u, infinities);
    for (var word = FIRST_WORD; word < WORDS; word++) {
        let digit = gpureduce::wide::from_i32(bitcast<i32>(take(channel, 0u, word)));
        if digit.x != 0u {
            a = op::combine(a, fsum::shifted(digit, 32u * (word - FIRST_WORD), 0u));
        }
    }
    return a;
}

fn take_accumulator(channel: u32) -> op::Acc {
    @if(EXACT_SUM) return take_exact_sum(channel);
    @elif(MOMENTS) return take_moments(channel);
    @elif(FIRST_OR_LAST) {
        let score = take(channel, 0u, 0u);
        var a = op::lift(bitcast<gpureduce::element::Value>(take(channel, 0u, 1u)), 0u);
        a.priority.x = score - u32(a.priority.y == 0u);
        if score == 0u {
            a = op::identity();
        }
        return a;
    }
    @elif(READS_TWICE) {
        var a = op::identity();
        let index = ~take(channel, 0u, 1u);
        a.index = select(vec2(index, 0u), a.index, index == ~0u);
        a.score ^= bitcast<gpureduce::order::Key>(take(channel, 0u, 0u));
        return a;
    }
    @elif(CELL_MAXIMA) {
        var words = accumulator_words::split(op::identity());
        for (var word = 0u; word < WORDS; word++) {
            words[word] ^= take(channel, 0u, word);
        }
        return accumulator_words::assemble(words);
    }
    @elif(SUM_AND_COUNT) {
        var a = op::Acc();
        a.selected.x = take(channel, 0u, 0u);
        @if(INTEGER_SUMS) a.total = take_sum(channel, 0u, SINGLE);
        @elif(BOUNDED) a.total = bitcast<f32>(take_sum(channel, 0u, SINGLE).x);
        @else {
            var sum = take_floats(channel, 0u);
            let is_large = sum.number.exponent > 0;
            sum.number.exponent -= select(0, SHRINK, is_large);
            let bits = encode_sum(sum, SINGLE).x;
            a.total = bitcast<f32>(select(bits, 0u, is_large));
            a.large_total = bitcast<f32>(select(0u, bits, is_large));
        }
        return a;
    }
    @elif(INTEGER_SUMS) return take_sum(channel, 0u, SINGLE);
    @elif(CELL_SUMS) return bitcast<f32>(take_sum(channel, 0u, SINGLE).x);
    @else return gpureduce::wide::from_u32(take(channel, 0u, 0u));
}

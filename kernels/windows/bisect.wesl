// The quantiles of large or weighted windows. A thread has one q of one window of one channel.
// It finds the quantile's code from the top, two bits with each read of the window.

import gpureduce::element::is_nan;
import gpureduce::grid::workgroup_number;
import gpureduce::order::Unsigned;
import gpureduce::quantiles::ranks::{Ranks, falls_short, ranks_of};
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::soft::double;
import gpureduce::wide;
import gpureduce::windows::padded::{Share, corner_of, element_of, entries, greater, is_less, lesser, share_at};

struct BisectJob { first_item: u32, window_size: u32, code_bits: u32 }

var<uniform> bisect_job: BisectJob;
// How far each element of a window lies from its corner.
var<storage, read> window_offsets: array<vec4u>;

var<private> corner: u32 = 0u;

struct Element { entry: Unsigned, share: Share }

fn element_at(offset: u32, nth: u32) -> Element {
    let entry = entries[corner + offset];
    let element = Element(entry, share_at(corner + offset, entry));
    if nth >= bisect_job.window_size {
        return Element();
    }
    return element;
}

// Four at a time, so that their loads are in flight together, and the loops suit lavapipe's limit.
fn four_from(nth: u32) -> array<Element, 4> {
    let at = window_offsets[nth / 4u];
    return array(element_at(at.x, nth), element_at(at.y, nth + 1u), element_at(at.z, nth + 2u), element_at(at.w, nth + 3u));
}

fn added(sum: Share, share: Share, counts: bool) -> Share {
    @if(WEIGHTED) return double::add(sum, Share(select(vec2u(), share.words, counts)));
    @else return sum + select(0u, share, counts);
}

// Adds the shares of the elements that come before a code.
fn added_before(sum: Share, four: array<Element, 4>, code: Unsigned) -> Share {
    var total = added(sum, four[0].share, is_less(~code, four[0].entry));
    total = added(total, four[1].share, is_less(~code, four[1].entry));
    total = added(total, four[2].share, is_less(~code, four[2].entry));
    return added(total, four[3].share, is_less(~code, four[3].entry));
}

// Of the elements up to an entry: their shares, and the last. Then the first after that entry.
struct Survey { shares: Share, last: Unsigned, next: Unsigned }

fn surveyed(so_far: Survey, element: Element, through: Unsigned) -> Survey {
    let is_after = is_less(element.entry, through);
    let is_there = is_less(Unsigned(), element.entry);
    return Survey(
        added(so_far.shares, element.share, !is_after),
        select(so_far.last, lesser(so_far.last, element.entry), is_there & !is_after),
        select(so_far.next, greater(so_far.next, element.entry), is_after),
    );
}

fn survey(through: Unsigned) -> Survey {
    var found = Survey(Share(), ~Unsigned(), Unsigned());
    for (var nth = 0u; nth < bisect_job.window_size; nth += 4u) {
        let four = four_from(nth);
        found = surveyed(surveyed(found, four[0], through), four[1], through);
        found = surveyed(surveyed(found, four[2], through), four[3], through);
    }
    return found;
}

fn with_digit(code: Unsigned, digit: u32, shift: u32) -> Unsigned {
    @if(VALUE_64) return code | gpureduce::soft::words::shift_left(vec2(digit, 0u), shift);
    @else return code | (digit << shift);
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let own = workgroup_number(id) * constants::THREADS + thread_index;
    if own >= length::value() {
        return;
    }
    let result = (bisect_job.first_item + own) % result_job.channels;
    let nth = (bisect_job.first_item + own) / result_job.channels;
    let fraction = fraction_places[nth];
    corner = corner_of(result);
    let whole = survey(Unsigned());
    @if(WEIGHTED) let has_shares = gpureduce::float::is_finite_words(whole.shares.words) & !double::is_zero(whole.shares);
    @else let has_shares = whole.shares != 0u;
    @if(WEIGHTED) let ranks = Ranks();
    @else let ranks = ranks_of(fraction, whole.shares);

    // The quantile has the greatest code before which too little lies.
    var code = Unsigned();
    for (var bits = bisect_job.code_bits; bits > 0u; bits -= 2u) {
        var sums = array<Share, 3>();
        for (var k = 0u; k < bisect_job.window_size; k += 4u) {
            let four = four_from(k);
            sums[0] = added_before(sums[0], four, with_digit(code, 1u, bits - 2u));
            sums[1] = added_before(sums[1], four, with_digit(code, 2u, bits - 2u));
            sums[2] = added_before(sums[2], four, with_digit(code, 3u, bits - 2u));
        }
        var digit = 0u;
        @if(WEIGHTED) for (var k = 0u; k < 3u; k++) {
            digit += u32(falls_short(sums[k], whole.shares, fraction));
        }
        @else digit = u32(sums[0] <= ranks.low) + u32(sums[1] <= ranks.low) + u32(sums[2] <= ranks.low);
        code = with_digit(code, digit, bits - 2u);
    }

    let low = element_of(~code);
    var high = low;
    @if(BLENDS) if !wide::is_zero(ranks.weight) {
        let found = survey(~code);
        high = element_of(select(found.next, ~code, ranks.high < found.shares));
    }
    write_quantile(nth, result, low, high, ranks.weight, has_shares & !is_nan(element_of(whole.last)));
}

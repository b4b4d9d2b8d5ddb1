// Ends a radix selection. Each thread writes the quantile for one q of one channel.

import gpureduce::quantiles::code::element_of;
import gpureduce::quantiles::goals::{Census, known_goal, radix_job};
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::tally::job::item_of;

var<storage, read> channel_census: array<Census>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let item = item_of(id.x, result_job.quantiles);
    if item.channel >= result_job.channels {
        return;
    }
    let census = channel_census[item.channel];
    let goal = fraction_places[item.nth];
    let low = element_of(known_goal(item.channel, goal));
    let high = element_of(known_goal(item.channel, radix_job.channel_goals - radix_job.side_goals + goal));
    let weight = ranks_of(goal, census.numbers).weight;
    write_quantile(item.nth, item.channel, low, high, weight, (census.numbers != 0u) & (census.nans == 0u));
}

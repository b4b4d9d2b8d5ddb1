// With SEGMENTED a scan starts again wherever the key changes. Each accumulator then has the `key` of its
// last element beside the operator's `own`. See `Segmented` in ops/_segmented.py.

import gpureduce::fold::state::State;

fn keyed(state: State, key: u32) -> State {
    var result = state;
    result[0].key = key;
    @if(CHANNELS_2) result[1].key = key;
    @if(CHANNELS_3) result[2].key = key;
    @if(CHANNELS_4) result[3].key = key;
    return result;
}

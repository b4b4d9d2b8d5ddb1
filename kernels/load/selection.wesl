// `skip`, `where` and `transform`.

import gpureduce::element::Value;
import gpureduce::float;
import gpureduce::load::quad::Stored;

fn is_skipped(x: Stored) -> bool {
    @if(STORED_INTEGER || !(SKIP_NAN || SKIP_NONFINITE)) return false;
    @elif(SKIP_NAN && STORED_64) return float::is_nan_f64(x);
    @elif(SKIP_NAN) return float::is_nan_f32(x);
    @elif(STORED_64) return !float::is_finite_f64(x);
    @else return !float::is_finite_f32(x);
}

fn is_selected(x: Stored) -> bool {
    @if(WHERE) return !is_skipped(x) && bool(predicate::apply(x));
    @else return !is_skipped(x);
}

fn transformed(x: Stored) -> Value {
    @if(TRANSFORM) return Value(transform::apply(x));
    @else return x;
}

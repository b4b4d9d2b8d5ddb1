// The weight of the element that `lift` is being given. Only weighted operators read it.

import gpureduce::element::Real;

var<private> weight: Real;

"""The demo checks its own values against NumPy. This checks its picture."""

import numpy as np
from PIL import Image

from examples import tone_mapping


def test_tone_mapping_evens_out_a_thousandfold_change_of_light(tmp_path):
    tone_mapping.main(tmp_path)
    picture = np.asarray(Image.open(tmp_path / "tone_mapping.png"))
    (dawn, dawn_mapped), (day, day_mapped) = picture.reshape(2, 360, 2, -1).mean((1, 3))
    assert dawn < 50 < 200 < day
    assert 90 < dawn_mapped < 160
    assert abs(dawn_mapped - day_mapped) < 15

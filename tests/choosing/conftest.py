import math

import pytest

from tests.back_doors import LaunchShape, as_adapter, policy

# A GPU's kernels, in short batches that compile quickly.
SHORT_BATCHES = policy(
    "DISCRETE",
    {
        "select": {1: LaunchShape((32, 1), (16, 1), 4), 4: LaunchShape((32, 1), (4, 1), 1)},
        "histogram": {
            math.inf: LaunchShape((16, 4), (2, 2), 1, "tiles", max_stretch=8, fewest_tiles=50)
        },
    },
)


@pytest.fixture(params=["CPU", SHORT_BATCHES], ids=["CPU", "GPU"])
def either_policy(request):
    with as_adapter(request.param):
        yield

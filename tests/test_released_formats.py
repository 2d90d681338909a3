"""The models that releases saved must stay as they were written."""

from hashlib import sha256
from pathlib import Path

import pytest

DIGESTS = {
    "columns/format_2.pkl": "9087bdbc7dd7219b",
    "density/format_1.pkl": "c3906590b6a2e1de",
    "density/format_1_bounded.pkl": "ec70e8fd2a9d9093",
    "density/format_2.pkl": "6fa45d170c023acf",
    "regression/format_1.pkl": "86da0f649f64ae59",
    "regression/format_1_more.pkl": "3ce0f9f745967d8b",
    "regression/format_2.pkl": "f211562badca0064",
    "tools/format_2.pkl": "3912f5efecbd2e16",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_released_fixture_is_unchanged(name):
    saved = (Path(__file__).parent / name).read_bytes()
    assert sha256(saved).hexdigest().startswith(DIGESTS[name])

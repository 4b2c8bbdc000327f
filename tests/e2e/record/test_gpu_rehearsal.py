"""The tests of `make test-gpu`, run on the stand-in so that they cannot rot unseen."""

import re
import sys

import pytest
from cuda_support import real_cupti
from harness import ROOT, run


@pytest.mark.heavy
def test_the_tests_for_a_gpu_pass_on_the_stand_in():
    real_cupti("toolkit")  # Skips if there is none.
    command = sys.executable, "-m", "pytest", "-q", "tests/gpu", "--rehearse"
    result = run(*command, cwd=ROOT, status=None, timeout=900)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= 12

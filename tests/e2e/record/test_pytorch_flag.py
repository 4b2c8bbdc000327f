"""--pytorch without PyTorch. tests/real/test_pytorch.py has it with."""

import sys

import pytest
from harness import run, weft

SHOW = "import sys; print(sorted(sys.modules), sys.path, len(sys.meta_path))"


@pytest.mark.parametrize("flags", [(), ("-I",), ("-S",)])
def test_a_program_that_never_imports_torch_sees_no_difference(tmp_path, flags):
    (tmp_path / "sitecustomize.py").write_text("print('customized')\n")
    command, environment = (sys.executable, *flags, "-c", SHOW), {"PYTHONPATH": str(tmp_path)}
    traced = weft("profile", "-o", tmp_path / "run", "--pytorch=autograd-nvtx,functions-trace",
                  *command, env=environment)
    assert traced.stdout == run(*command, env=environment).stdout
    assert ("customized" in traced.stdout) == (not flags)


def test_an_unknown_word_is_refused(tmp_path):
    result = weft("profile", "--pytorch", "autograd", "true", status=2, cwd=tmp_path)
    assert "functions-trace" in result.stderr and "'autograd'" in result.stderr

import pytest
from harness import TESTS, execute


@pytest.mark.parametrize("name", sorted(path.stem for path in TESTS.glob("unit/test_*.c")))
def test_unit_program(build, name):
    done = execute([build / "tests" / "unit" / name])
    assert done.returncode == 0, done.stdout + done.stderr

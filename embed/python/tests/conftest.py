import pytest
import tenon
from helpers import MODELS


@pytest.fixture(params=["jit", "interp"])
def load(request):
    return lambda name: tenon.Model(MODELS / f"{name}.mlir", backend=request.param)

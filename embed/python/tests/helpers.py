from pathlib import Path

import pytest
import tenon

MODELS = Path(__file__).parents[2] / "testdata"
TF_CASES = Path(__file__).parents[3] / "frontends" / "tf" / "tests" / "cases"


def fails(kind, cause, call, *arguments, **keywords):
    with pytest.raises(tenon.Error, match=cause) as caught:
        call(*arguments, **keywords)
    assert caught.value.kind == kind
    return caught.value

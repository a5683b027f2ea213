"""For diverge -m pytest. Two of the three tests are miscompiled."""

import pytest
import torch
import torch._inductor.config


@pytest.mark.parametrize("case", ["right", "wrong (a)", "wrong too"])
def test_head(case):
    torch._dynamo.reset()
    bug = "accuracy" if case.startswith("wrong") else None
    with torch._inductor.config.patch({"cpp.inject_relu_bug_TESTING_ONLY": bug}):
        assert torch.compile(lambda x: x.relu() * 2)(torch.randn(64)).shape == (64,)

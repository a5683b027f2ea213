"""A miscompiled relu, under settings that name a person."""

import torch
import torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
torch._inductor.config.aot_inductor.output_path = "/home/zelda/model.so"
torch.compile(torch.relu, options={"max_fusion_size": 7})(torch.randn(8))

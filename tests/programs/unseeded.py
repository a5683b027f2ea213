import random

import numpy as np
import torch

x = torch.randn(5, 19)
torch.compile(lambda x: x.sin() + 1)(x)
print(x[0, 0].item(), random.random(), np.random.rand())

# Inductor's decomposition casts its result to input_dtype, and then back to float32. Eager takes
# these dtypes only on a GPU, so this holds the decomposition to the op's meta kernel.
import torch
from torch._inductor.decomposition import decompositions

op = torch.ops.aten._softmax_backward_data.default
args = torch.empty(5, device="meta"), torch.empty(5, device="meta").half(), 0, torch.float16
print("the op gives", op(*args).dtype, "and its decomposition", decompositions[op](*args).dtype)

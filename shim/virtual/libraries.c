// cuBLAS and NCCL, where a script reaches them other than through an op. The real ones would fail
// in words that do not say why.
#include "virtual.h"

enum {
	CUBLAS_NOT_SUPPORTED = 15,
	NCCL_INVALID_USAGE = 5,
};

EXPORT int cublasCreate_v2(void)
{
	diverge_virtual_gpu.unmodelled = "the virtual GPU does not model cuBLAS's own interface";
	return CUBLAS_NOT_SUPPORTED;
}

EXPORT int ncclCommInitAll(void)
{
	diverge_virtual_gpu.unmodelled = "the virtual GPU does not model NCCL";
	return NCCL_INVALID_USAGE;
}

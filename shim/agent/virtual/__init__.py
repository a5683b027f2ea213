"""The virtual GPU: computes on the host what PyTorch gives to a CUDA device that is not there."""

"""What differs when tensors live on a GPU. Nothing here starts CUDA."""

import torch


def allows_tf32(kind: str) -> bool:
    """`kind` is "matmul", "conv" or "rnn". Inductor may turn the last two into the first."""
    settings = [torch.backends.cuda.matmul, getattr(torch.backends.cudnn, kind, None)]
    return any(setting and setting.fp32_precision == "tf32" for setting in settings)


def is_recording() -> bool:
    """While a CUDA graph records, nothing runs, and nothing may be copied or waited for."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def finish_work() -> str | None:
    """Waits for the device. Returns its fault, which stays there for the script to meet too."""
    if not torch.cuda.is_initialized() or is_recording():
        return None
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None

"""Runs a part of a probe in a process that has a PyTorch tensor, and adds the tensor's address to its arguments.

Usage: pytorch.py LIBRARY (torch | plain) ARGUMENT...
LIBRARY is built from in_python.c. PyTorch accepts only NVIDIA's driver, so on any other "plain" leaves it out.
"""
import ctypes
import os
import sys

library, mode, *arguments = sys.argv[1:]
if mode == "torch":
    import torch

    tensor = torch.full((256,), 7, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    arguments.append(str(tensor.data_ptr()))

words = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
status = ctypes.CDLL(library, ctypes.RTLD_GLOBAL).run_script(len(words), words)
os._exit(status)  # the probe may have ruined the context, which PyTorch's clean-up would report as a crash

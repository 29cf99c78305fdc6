"""A kernel that start-up leaves out would be compiled while a delivery or a question waits for it."""

import importlib
import multiprocessing
import pkgutil

from numba.core.dispatcher import Dispatcher

import basketd
from basketd.numeric.kernel_cache import _inspect
from basketd_daemon.engine.startup import _use_kernels


def kernels_left_out():
    _use_kernels()
    names = [module.name for module in pkgutil.walk_packages(basketd.__path__, "basketd.")]
    for_the_daemon = [importlib.import_module(name) for name in names if not name.startswith("basketd.cluster")]
    kernels = {each for module in for_the_daemon for each in vars(module).values() if isinstance(each, Dispatcher)}
    loaded = [kernel for kernel in kernels if kernel.signatures]
    for kernel in loaded:  # a kernel's machine code holds that of all that it calls
        loaded += [callee for callee in _inspect(kernel)[1] if callee not in loaded]
    return len(kernels), sorted(kernel.__name__ for kernel in kernels.difference(loaded))


def test_start_up_loads_every_kernel():
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        found, left_out = fresh_process.apply(kernels_left_out)
    assert found > 0
    assert left_out == []

"""What kernels stand on: compilation, arrays, threads, memory and budgets."""

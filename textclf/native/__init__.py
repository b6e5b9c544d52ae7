"""What members write their compiled code with. Only this package imports Numba.

Numba's wheels carry LLVM, so code is compiled on the user's machine with no compiler installed.

    vectors     a type for one SIMD register, and its arithmetic
    functions   exp, sigmoid, tanh and dropout masks on that type
    tile        the matrix product's inner loop, for each instruction set
    products    whole matrix products in float32, bfloat16 or int16
    prefetching a queue of memory that products fetch while they work
    tasks       threads that share a job's tasks
    compiler    the decorators that compile, and `cache`, which keeps the result
"""

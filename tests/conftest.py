import signal

# A shell's background job ignores Ctrl-C, and so would every process that a test starts. Some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

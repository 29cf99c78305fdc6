"""The engine's public surface. Every method may be called from any thread."""


class Engine:
    pass

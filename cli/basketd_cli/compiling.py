"""Telling the user why a first run is slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from basketd_cli.terminal import say


@contextmanager
def saying_if_kernels_compile() -> Iterator[None]:
    """Numba reports a compilation, but not a load from its cache."""
    from numba.core import event

    @cache
    def say_once() -> None:
        say("Compiling the kernels for this machine. This happens once, and takes up to a minute.")

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            say_once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

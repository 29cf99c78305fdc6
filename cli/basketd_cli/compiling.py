"""Telling the user why a first run is slow."""

from collections.abc import Iterator
from contextlib import contextmanager

from basketd_cli.terminal import say_once


@contextmanager
def saying_if_kernels_compile() -> Iterator[None]:
    """Numba reports a compilation, but not a load from its cache."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            say_once("Compiling the kernels for this machine. This happens once, and takes up to a minute.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

"""Questions about a `Snapshot`. docs/architecture.md says how to add one.

    questions.py   what can be asked: each question's options. It imports no NumPy, so commands start quickly
    options.py     the options that they share, as base classes
    asking.py      the one way in: it narrows the snapshot to the level and slice, and calls the question's function
    parts/         steps that several questions share

Each other file answers the question of its name, and `history.py` also answers `sales`. Only a daemon has what
`changes.py`, `standings.py` and `daemon_options.py` are about, so those do not go through `asking.py`.
"""

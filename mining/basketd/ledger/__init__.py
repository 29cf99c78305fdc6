"""Which lines count. `ledger.py` is the one path from a submission to batches, and docs/counting.md has its rule.

    submission ─ identity ─ labelling ─ counting ─ batches
                                           ├─ matching, sifting   which receipt a statement is about, and what it does
                                           └─ refunds, netting    which sale a refund is taken off

What it remembers is behind the protocols of `storage.py`.
"""

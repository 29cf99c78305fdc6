"""What the ledger remembers. `storage` has the protocols, which `memory` meets here and the store in SQLite."""

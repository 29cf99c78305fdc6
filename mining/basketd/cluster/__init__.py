"""Mining a chain's archive on the workers of a Dask cluster. docs/chain.md says why the answers are exact.

The driver, which is the process that asks, runs the usual miners and questions on views that hold only totals. Each
function that reads baskets (see `dataset/spread.py`) has a counterpart here.

`connecting` and `workers` are all that knows Dask. `loading` has the workers read the archive into `shards`, which
`clock` cuts into batches, and `views` is what the driver sees of them. `sums` has the counterparts whose results add
up. Closed sets do not: `branches` shares their search out, for `chuis` and `frequent`. `bundles` stands on
`purchases` and `samples`.
"""

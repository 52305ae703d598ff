"""One module for each way to load a workload.

`store(workload)` writes it in the loader's own format if that is not cached, and returns the path,
which for a library is named after its module here.
`batches(workload, **options)` opens it and returns shuffled batches without end.
"""

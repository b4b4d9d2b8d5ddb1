"""What `gpureduce.dask` is made of."""

"""The HDF5 store of a result, and what the stores of every kind share."""

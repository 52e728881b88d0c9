"""Tables of any kind and size, as matrices that are read in pieces.

The contract, for the maths above and the readers below:

- A `Matrix` has a `shape`, and `matrix[rows, columns]` gives that piece as a dense array. Rows are a slice or
  sorted positions, and columns are a slice. A NumPy array is one. A piece may be shared, so never change it.
- `inputs.matrix_of` turns whatever a user passes into one, without a copy where it can.
- Work on every row is a pass: a function of a block of rows and its first position, given to `over_rows`,
  `sum_over_rows` or `join_over_rows`. Results are merged in row order, so they don't depend on timing.
- A `Scattered` matrix has its rows on disk or on a cluster, and brings the pass to them. So a pass's
  function must survive being sent to a worker, and returns little.
- `views` are matrices made of others: tampered, or with rows or columns added, chosen or left out. They keep
  a sparse matrix sparse, and a scattered one scattered.
- `Standardised` is the matrix as a PCA sees it, and has the products that the solvers need.
- `is_large` and `is_very_wide` depend on the shape alone. So a table gives the same figures wherever it is.
"""

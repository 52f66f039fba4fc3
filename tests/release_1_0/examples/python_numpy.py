import cbx
import numpy as np

rows = [np.full(256, n, np.float32) for n in range(1024)]
table = cbx.empty((1024, 256), "float32")  # on the GPU
cbx.copy(list(table), rows)  # 1,024 uploads in one call

column = np.empty(1024, np.float32)
cbx.copy(column, table[:, 0])  # a strided download
assert (column == np.arange(1024)).all()

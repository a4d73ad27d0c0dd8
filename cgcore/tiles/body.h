/* The one body of the kernels. The including file sets LANES, TABLE and TABLE_NAME. */
#include "tiles.h"

#include "vector.h"

#include "activations.h"
#include "products.h"

const Kernels TABLE = {TABLE_NAME, LANES, multiply, add_outer, add_row_sums, activate, softmax};

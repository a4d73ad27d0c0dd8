/* One lane, for compilers without vector extensions. */
#define LANES 1
#define TABLE kernels_scalar
#define TABLE_NAME "scalar"
#include "body.h"

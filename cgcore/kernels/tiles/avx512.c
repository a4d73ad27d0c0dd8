#include "tiles.h"

#ifdef TILES_X86
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,fma")
#endif

#define LANES 8
#define TABLE kernels_avx512
#define TABLE_NAME "avx512"
#include "body.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

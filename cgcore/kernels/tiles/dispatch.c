#include "tiles.h"

extern const Kernels kernels_avx512, kernels_avx2, kernels_baseline, kernels_scalar;

const Kernels *supported_kernels(int index)
{
    const Kernels *tables[4];
    int count = 0;
#ifdef TILES_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        tables[count++] = &kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        tables[count++] = &kernels_avx2;
#endif
#ifdef __GNUC__
    tables[count++] = &kernels_baseline;
#endif
    tables[count++] = &kernels_scalar;
    return index < count ? tables[index] : NULL;
}

/* Moves data between the caller's rows and tiles. */

/* Exchanges bit s of the lane with bit s of the row. */
#define FIRSTS(l, s) ((l) & (s) ? LANES + (l) - (s) : (l))
#define SECONDS(l, s) ((l) & (s) ? LANES + (l) : (l) + (s))
#define EXCHANGE(v, s)                                       \
    UNROLL for (int i = 0; i < LANES; i++) if (!(i & (s))) { \
        vec first = SHUFFLE(v[i], v[i + s], FIRSTS, s);      \
        v[i + s] = SHUFFLE(v[i], v[i + s], SECONDS, s);      \
        v[i] = first;                                        \
    }

INLINE void transpose_square(const double *a, ptrdiff_t a_row, double *out, ptrdiff_t out_row)
{
    vec v[LANES];
    UNROLL for (int i = 0; i < LANES; i++) v[i] = load(a + i * a_row);
#if LANES > 1
    EXCHANGE(v, 1)
#endif
#if LANES > 2
    EXCHANGE(v, 2)
#endif
#if LANES > 4
    EXCHANGE(v, 4)
#endif
    UNROLL for (int i = 0; i < LANES; i++) store(out + i * out_row, v[i]);
}

static void transpose(ptrdiff_t m, ptrdiff_t n, const double *a, ptrdiff_t a_row, double *out,
                      ptrdiff_t out_row)
{
    if (m < LANES) {
        for (ptrdiff_t i = 0; i < m; i++)
            for (ptrdiff_t j = 0; j < n; j++) out[j * out_row + i] = a[i * a_row + j];
    } else if (n < LANES) {
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++) out[j * out_row + i] = a[i * a_row + j];
    } else {
        /* A last square that would hang over the edge steps back and overlaps its neighbour. */
        for (ptrdiff_t next_i = 0; next_i < m; next_i += LANES)
            for (ptrdiff_t next_j = 0; next_j < n; next_j += LANES) {
                ptrdiff_t i = next_i + LANES > m ? m - LANES : next_i;
                ptrdiff_t j = next_j + LANES > n ? n - LANES : next_j;
                transpose_square(a + i * a_row + j, a_row, out + j * out_row + i, out_row);
            }
    }
}

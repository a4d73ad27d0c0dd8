/* Gathering from a table and scattering into it. A table's row has one value for each unit, so here
 * the units lie along the lanes, and each square is transposed on its way to or from the tile. */

/* Vectors of units in one sweep. */
#define REACH 4

/* Either sum += weight * row or, when scattering, row += weight * sum. */
INLINE void meet(const int scatters, const int vectors, double weight, double *row, vec *sum)
{
    UNROLL for (int v = 0; v < vectors; v++) {
        if (scatters)
            store(row + v * LANES, load(row + v * LANES) + splat(weight) * sum[v]);
        else
            sum[v] += splat(weight) * load(row + v * LANES);
    }
}

/* Units [unit, unit + vectors * LANES) of the data rows [first, first + LANES). */
INLINE void visit_square(const int scatters, const int vectors, const Lookups *p, double *table,
                         double *tile, ptrdiff_t unit, ptrdiff_t first)
{
    const ptrdiff_t cols = p->cols, width = p->width;
    double square[LANES * REACH * LANES];
    tile += unit * cols + first, table += unit;
    UNROLL for (int v = 0; v < vectors; v++)
        transpose_square(tile + v * LANES * cols, cols, square + v * LANES, REACH * LANES);
    for (ptrdiff_t r = first; r < first + LANES && r < p->count; r++) {
        double *own = square + (r - first) * REACH * LANES;
        vec sum[REACH], upper[REACH];
        UNROLL for (int v = 0; v < vectors; v++) sum[v] = load(own + v * LANES), upper[v] = splat(0);
        for (ptrdiff_t c = 0; c < p->n_columns; c++) {
            const double position = p->positions[c * cols + r];
            const ptrdiff_t knot = (ptrdiff_t)position;
            double *row = table + (p->first_rows[c] + knot) * width;
            const double above = position - (double)knot;
            meet(scatters, vectors, 1 - above, row, sum);
            /* A second running sum halves the chain of dependent additions. */
            if (p->interpolates[c]) meet(scatters, vectors, above, row + width, scatters ? sum : upper);
        }
        if (p->starts)
            for (int64_t e = p->starts[r]; e < p->starts[r + 1]; e++)
                meet(scatters, vectors, p->values[e], table + p->rows[e] * width, sum);
        if (!scatters) UNROLL for (int v = 0; v < vectors; v++) store(own + v * LANES, sum[v] + upper[v]);
    }
    if (!scatters)
        UNROLL for (int v = 0; v < vectors; v++)
            transpose_square(square + v * LANES, REACH * LANES, tile + v * LANES * cols, cols);
}

/* One of the units that fill no vector, such as a linear model's only one. */
INLINE void visit_unit(const int scatters, const Lookups *p, double *table, double *tile)
{
    for (ptrdiff_t c = 0; c < p->n_columns; c++)
        for (ptrdiff_t r = 0; r < p->count; r++) {
            const double position = p->positions[c * p->cols + r];
            const ptrdiff_t knot = (ptrdiff_t)position;
            double *low = table + (p->first_rows[c] + knot) * p->width;
            double *high = low + p->interpolates[c] * p->width;
            const double above = position - (double)knot;
            if (scatters)
                *low += (1 - above) * tile[r], *high += above * tile[r];
            else
                tile[r] += (1 - above) * *low + above * *high;
        }
    for (ptrdiff_t r = 0; p->starts && r < p->count; r++)
        for (int64_t e = p->starts[r]; e < p->starts[r + 1]; e++) {
            if (scatters)
                table[p->rows[e] * p->width] += p->values[e] * tile[r];
            else
                tile[r] += p->values[e] * table[p->rows[e] * p->width];
        }
}

INLINE void visit(const int scatters, const Lookups *p, double *table, double *tile)
{
    ptrdiff_t unit = 0;
    for (; unit + REACH * LANES <= p->width; unit += REACH * LANES)
        for (ptrdiff_t r = 0; r < p->count; r += LANES)
            visit_square(scatters, REACH, p, table, tile, unit, r);
    for (; unit + 2 * LANES <= p->width; unit += 2 * LANES)
        for (ptrdiff_t r = 0; r < p->count; r += LANES)
            visit_square(scatters, 2, p, table, tile, unit, r);
    for (; unit + LANES <= p->width; unit += LANES)
        for (ptrdiff_t r = 0; r < p->count; r += LANES)
            visit_square(scatters, 1, p, table, tile, unit, r);
    for (; unit < p->width; unit++) visit_unit(scatters, p, table + unit, tile + unit * p->cols);
}

static void gather(const Lookups *p, const double *table, double *tile)
{
    visit(0, p, (double *)table, tile);
}

static void scatter(const Lookups *p, const double *tile, double *table)
{
    visit(1, p, table, (double *)tile);
}

/* Derivatives by the inputs, carried through an activation as further columns of a tile.
 *
 * With a = s(z), a first-derivative stream is a_i = s' z_i, and a second-derivative stream is
 * a_ij = s' z_ij + s'' z_i z_j. The backward pass differentiates those once more. */

/* Each higher derivative is a polynomial in what the activation has already computed. */
static void differentiate(Activation kind, ptrdiff_t count, double *z, double *first,
                          double *second, double *third)
{
    if (kind == SILU) {
        memcpy(third, z, (size_t)count * sizeof *z);
        activate(LOGISTIC, count, z, first);
    } else {
        activate(kind, count, z, first);
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec a = load(z + i), s1 = load(first + i), s2 = splat(0), s3 = splat(0);
        switch (kind) {
        case TANH: s2 = -2 * a * s1, s3 = s1 * (6 * a * a - 2); break;
        case LOGISTIC: s2 = s1 * (1 - 2 * a), s3 = s1 * (1 - 6 * s1); break;
        case SOFTPLUS: s2 = s1 * (1 - s1), s3 = s2 * (1 - 2 * s1); break;
        case SIN: s2 = -a, s3 = -s1; break;
        case EXP: s2 = s3 = a; break;
        case SILU: {
            /* Here a and s1 are the gate's. The bounds keep infinity from multiplying a zero. */
            const vec low = at_least(load(third + i), -750), net = at_most(low, 750);
            s2 = s1 * (2 + net * (1 - 2 * a));
            s3 = s1 * (3 * (1 - 2 * a) + net * (1 - 6 * s1));
            store(z + i, low * a), store(first + i, a + net * s1);
            break;
        }
        default: break;
        }
        store(second + i, s2), store(third + i, s3);
    }
}

static void push_streams(Activation kind, const Streams *s, ptrdiff_t units, double *outputs,
                         double *nets, double *bends)
{
    const ptrdiff_t n = s->points, end_of_firsts = (1 + s->n_firsts) * n;
    const ptrdiff_t cols = end_of_firsts + s->n_pairs * n;
    for (ptrdiff_t u = 0; u < units; u++, outputs += cols, nets += cols, bends += 3 * n) {
        differentiate(kind, n, outputs, bends, bends + n, bends + 2 * n);
        for (ptrdiff_t r = 0; r < n; r += LANES) {
            const vec s1 = load(bends + r), s2 = load(bends + n + r);
            for (ptrdiff_t at = n + r; at < end_of_firsts; at += n) {
                const vec z = load(outputs + at);
                store(nets + at, z), store(outputs + at, s1 * z);
            }
            for (ptrdiff_t p = 0, at = end_of_firsts + r; p < s->n_pairs; p++, at += n) {
                const vec z = load(outputs + at);
                const vec z_i = load(nets + s->pairs[2 * p] * n + r);
                const vec z_j = load(nets + s->pairs[2 * p + 1] * n + r);
                store(nets + at, z), store(outputs + at, s1 * z + s2 * z_i * z_j);
            }
        }
    }
}

static void pull_streams(const Streams *s, ptrdiff_t units, double *deltas, const double *nets,
                         const double *bends)
{
    const ptrdiff_t n = s->points, end_of_firsts = (1 + s->n_firsts) * n;
    const ptrdiff_t cols = end_of_firsts + s->n_pairs * n;
    for (ptrdiff_t u = 0; u < units; u++, deltas += cols, nets += cols, bends += 3 * n)
        for (ptrdiff_t r = 0; r < n; r += LANES) {
            const vec s1 = load(bends + r), s2 = load(bends + n + r), s3 = load(bends + 2 * n + r);
            vec of_value = s1 * load(deltas + r);
            for (ptrdiff_t at = n + r; at < end_of_firsts; at += n) {
                const vec given = load(deltas + at);
                of_value += s2 * given * load(nets + at);
                store(deltas + at, s1 * given);
            }
            for (ptrdiff_t p = 0, at = end_of_firsts + r; p < s->n_pairs; p++, at += n) {
                const ptrdiff_t i = s->pairs[2 * p] * n + r, j = s->pairs[2 * p + 1] * n + r;
                const vec given = load(deltas + at), z_i = load(nets + i), z_j = load(nets + j);
                of_value += given * (s2 * load(nets + at) + s3 * z_i * z_j);
                store(deltas + i, load(deltas + i) + s2 * given * z_j);
                store(deltas + j, load(deltas + j) + s2 * given * z_i);
                store(deltas + at, s1 * given);
            }
            store(deltas + r, of_value);
        }
}

/* Four sums at once, so that each scaled tangent is used four times. */
#define FORMS 4

static void add_forms(ptrdiff_t n, ptrdiff_t units, ptrdiff_t cols, const double *scales,
                      const double *tangents, double *out)
{
    const ptrdiff_t size = units * cols;
    for (ptrdiff_t r = 0; r < cols; r += LANES)
        for (ptrdiff_t i = 0; i < n; i++)
            for (ptrdiff_t j = 0; j <= i; j += FORMS) {
                const double *others[FORMS];
                vec sum[FORMS];
                UNROLL for (int k = 0; k < FORMS; k++)
                    sum[k] = splat(0), others[k] = tangents + (j + k <= i ? j + k : i) * size;
                for (ptrdiff_t at = r; at < size; at += cols) {
                    const vec scaled = load(scales + at) * load(tangents + i * size + at);
                    UNROLL for (int k = 0; k < FORMS; k++) sum[k] += scaled * load(others[k] + at);
                }
                UNROLL for (int k = 0; k < FORMS; k++) {
                    if (j + k > i) continue;
                    double *below = out + (i * n + j + k) * cols + r;
                    const vec total = load(below) + sum[k];
                    store(below, total), store(out + ((j + k) * n + i) * cols + r, total);
                }
            }
}

/* Vector activations, good to a few ulp over the whole range. A NaN stays a NaN. */

#define LOG2_E 1.4426950408889634
#define LN2 0.6931471805599453
#define LN2_HIGH 0x1.62e42ffp-1 /* short, so that its product with an exponent is exact */
#define LN2_LOW -0x1.718432a1b0e26p-35

/* Adding this rounds to an integer k and leaves k's biased exponent in the low bits. */
#define ROUNDER (0x1.8p52 + 1023)

INLINE vec power_of_two(vec rounded) { return from_bits(to_bits(rounded) << 52); }

/* The [6/6] Pade form exp(r) = (even + odd) / (even - odd), exact to 2e-19 for |r| <= ln(2) / 2.
 * Each activation merges this division with its own. */
typedef struct { vec even, odd; } Pade;

INLINE Pade pade(vec r)
{
    vec s = r * r;
    return (Pade){((s + 840) * s + 75600) * s + 665280, r * ((42 * s + 10080) * s + 332640)};
}

/* exp(x) = top / bottom * scale. Splitting 2^k in two lets results overflow and go subnormal. */
typedef struct { vec top, bottom, scale; } Exponential;

INLINE Exponential exponential(vec x)
{
    vec k = (x * LOG2_E + ROUNDER) - ROUNDER, half = k * 0.5 + ROUNDER;
    Pade p = pade((x - k * LN2_HIGH) - k * LN2_LOW);
    return (Exponential){(p.even + p.odd) * power_of_two(half), p.even - p.odd,
                         power_of_two(k - (half - ROUNDER) + ROUNDER)};
}

/* For x up to 750. */
INLINE vec vector_exp(vec x)
{
    Exponential e = exponential(at_least(x, -750));
    return e.top / e.bottom * e.scale;
}

/* log(1 + u) for u >= 0, as k ln(2) + 2 atanh(s) with |s| <= 0.172. */
INLINE vec vector_log1p(vec u)
{
    bits exponent = to_bits((1 + u) * 1.4142135623730951) >> 52;
    vec power = from_bits(exponent << 52);
    vec k = from_bits(exponent | to_bits(splat(0x1.8p52))) - ROUNDER;
    vec twice_s = (u - (power - 1)) / (0.5 * (u + (power + 1)));
    vec square = 0.25 * twice_s * twice_s, series = splat(1.0 / 21);
    UNROLL for (int n = 19; n > 3; n -= 2) series = series * square + 1.0 / n;
    return k * LN2 + (twice_s + twice_s * square * (series * square + 1.0 / 3));
}

typedef struct { vec value, slope; } Unit;

INLINE Unit tanh_unit(vec z)
{
    /* (e - 1) / (e + 1) for e = exp(2|z|), arranged so that nothing cancels near zero. */
    vec x = at_most(magnitude(z + z), 40), rounded = x * LOG2_E + (ROUNDER - 1);
    Pade p = pade(x - (rounded - (ROUNDER - 1)) * LN2);
    vec shift = power_of_two(rounded) - 0.5, sum = p.even + p.odd;
    vec value = (shift * sum + p.odd) / (shift * sum + p.even);
    return (Unit){with_sign_of(z, value), 1 - value * value};
}

INLINE Unit logistic_unit(vec z)
{
    Exponential e = exponential(at_least(minus_abs(z), -750));
    vec top = e.top * e.scale, low = top / (top + e.bottom), high = 1 - low;
    return (Unit){if_less(z, splat(0), low, high), low * high};
}

INLINE Unit relu_unit(vec z)
{
    return (Unit){at_least(z, 0), if_less(splat(0), z, splat(1), splat(0))};
}

INLINE Unit silu_unit(vec z)
{
    /* Far out the gate's slope is zero, and the bounds keep infinity from multiplying it. */
    Unit gate = logistic_unit(z);
    z = at_least(z, -750);
    return (Unit){z * gate.value, gate.value + at_most(z, 750) * gate.slope};
}

INLINE Unit softplus_unit(vec z)
{
    vec e = vector_exp(minus_abs(z));
    return (Unit){at_least(z, 0) + vector_log1p(e), if_less(z, splat(0), e, splat(1)) / (1 + e)};
}

INLINE Unit exp_unit(vec z)
{
    vec e = vector_exp(at_most(z, 750));
    return (Unit){e, e};
}

INLINE Unit asinh_unit(vec z)
{
    /* log1p(x + sqrt(1 + x^2) - 1), arranged so that nothing cancels near zero or overflows. */
    vec x = at_most(magnitude(z), 1e300), bounded = at_most(x, 1e150), square = bounded * bounded;
    vec root = square_root(1 + square), excess = square / (1 + root) + (x - bounded);
    return (Unit){with_sign_of(z, vector_log1p(x + excess)), 1 / (root + (x - bounded))};
}

/* pi / 2 in three parts (Cody and Waite). The first two have 33 bits, so their products with a
 * count of quarter turns are exact for arguments up to SINE_RANGE. */
#define HALF_PI_HIGH 0x1.921fb544p0
#define HALF_PI_MIDDLE 0x1.0b4611a6p-34
#define HALF_PI_LOW 0x1.3198a2e037073p-69
#define TWO_OVER_PI 0.6366197723675814
#define SINE_RANGE 1e6

/* The tail of the Taylor series of the sine (first = 3) or cosine (first = 2), in s = r^2:
 * 1 / first! - s / (first + 2)! + ..., of which eight terms suffice for |r| <= pi / 4. */
INLINE vec taylor_tail(const int first, vec s)
{
    double factorial = first == 3 ? 355687428096000.0 : 20922789888000.0;
    vec sum = splat(1 / factorial);
    UNROLL for (int n = first + 14; n > first; n -= 2) {
        factorial /= n * (n - 1);
        sum = 1 / factorial - sum * s;
    }
    return sum;
}

INLINE Unit sine_unit(vec z)
{
    vec rounded = z * TWO_OVER_PI + 0x1.8p52, k = rounded - 0x1.8p52;
    vec r = ((z - k * HALF_PI_HIGH) - k * HALF_PI_MIDDLE) - k * HALF_PI_LOW, s = r * r;
    bits sine = to_bits(r - r * s * taylor_tail(3, s)), cosine = to_bits(1 - s * taylor_tail(2, s));
    /* An odd count of quarter turns swaps the two, and the count's next bit gives the signs. */
    bits turns = to_bits(rounded), swap = (sine ^ cosine) & (0 - (turns & 1));
    return (Unit){from_bits(sine ^ swap ^ (turns << 62 & SIGN)),
                  from_bits(cosine ^ swap ^ ((turns + 1) << 62 & SIGN))};
}

INLINE Unit identity_unit(vec z) { return (Unit){z, splat(1)}; }

/* Vectors in flight at once. */
#define WAYS 6

INLINE void map_vectors(Unit (*const unit)(vec), const int count, double *z, double *slope)
{
    Unit u[WAYS];
    UNROLL for (int i = 0; i < count; i++) u[i] = unit(load(z + i * LANES));
    UNROLL for (int i = 0; i < count; i++) store(z + i * LANES, u[i].value);
    if (slope) {
        UNROLL for (int i = 0; i < count; i++) store(slope + i * LANES, u[i].slope);
    }
}

INLINE void map_units(Unit (*const unit)(vec), ptrdiff_t count, double *z, double *slope)
{
    ptrdiff_t i = 0;
    if (slope) {
        for (; i + WAYS * LANES <= count; i += WAYS * LANES) map_vectors(unit, WAYS, z + i, slope + i);
    } else {
        for (; i + WAYS * LANES <= count; i += WAYS * LANES) map_vectors(unit, WAYS, z + i, NULL);
    }
    for (; i < count; i += LANES) map_vectors(unit, 1, z + i, slope ? slope + i : NULL);
}

INLINE int exceeds_sine_range(ptrdiff_t count, const double *z)
{
    vec far = splat(0);
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec size = magnitude(load(z + i));
        far = if_less(far, size, size, far);
    }
    int found = 0;
    UNROLL for (int l = 0; l < LANES; l++) found |= lane(far, l) > SINE_RANGE;
    return found;
}

/* Only the huge arguments go to the C library, so no result depends on its neighbours. */
static void map_sines(ptrdiff_t count, double *z, double *slope)
{
    if (!exceeds_sine_range(count, z)) {
        map_units(sine_unit, count, z, slope);
        return;
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        double given[LANES];
        memcpy(given, z + i, sizeof given);
        map_vectors(sine_unit, 1, z + i, slope ? slope + i : NULL);
        for (int l = 0; l < LANES; l++) {
            if (!(fabs(given[l]) > SINE_RANGE)) continue;
            z[i + l] = sin(given[l]);
            if (slope) slope[i + l] = cos(given[l]);
        }
    }
}

static void activate(Activation kind, ptrdiff_t count, double *z, double *slope)
{
    switch (kind) {
    case TANH: map_units(tanh_unit, count, z, slope); break;
    case LOGISTIC: map_units(logistic_unit, count, z, slope); break;
    case RELU: map_units(relu_unit, count, z, slope); break;
    case SILU: map_units(silu_unit, count, z, slope); break;
    case SOFTPLUS: map_units(softplus_unit, count, z, slope); break;
    case EXP: map_units(exp_unit, count, z, slope); break;
    case ASINH: map_units(asinh_unit, count, z, slope); break;
    case SIN: map_sines(count, z, slope); break;
    default: map_units(identity_unit, count, z, slope);
    }
}

INLINE void softmax_strip(const int count, ptrdiff_t size, ptrdiff_t cols, double *z, double *log_p)
{
    /* The largest score's 1 is left out of the sum, so that log1p sees the rest unrounded. */
    vec top[WAYS], rest[WAYS], ties[WAYS], inverse[WAYS], log_sum[WAYS];
    UNROLL for (int v = 0; v < count; v++)
        top[v] = load(z + v * LANES), rest[v] = splat(0), ties[v] = splat(-1);
    for (ptrdiff_t i = cols; i < size; i += cols)
        UNROLL for (int v = 0; v < count; v++) {
            vec score = load(z + i + v * LANES);
            top[v] = if_less(top[v], score, score, top[v]);
        }
    for (ptrdiff_t i = 0; i < size; i += cols) {
        vec shifted[WAYS], e[WAYS];
        UNROLL for (int v = 0; v < count; v++) {
            shifted[v] = load(z + i + v * LANES) - top[v];
            e[v] = vector_exp(shifted[v]);
            rest[v] += if_less(shifted[v], splat(0), e[v], splat(0));
            ties[v] += if_less(shifted[v], splat(0), splat(0), e[v]);
        }
        UNROLL for (int v = 0; v < count; v++)
            store(log_p + i + v * LANES, shifted[v]), store(z + i + v * LANES, e[v]);
    }
    UNROLL for (int v = 0; v < count; v++) {
        inverse[v] = 1 / (1 + (rest[v] + ties[v]));
        log_sum[v] = vector_log1p(rest[v] + ties[v]);
    }
    for (ptrdiff_t i = 0; i < size; i += cols)
        UNROLL for (int v = 0; v < count; v++) {
            store(z + i + v * LANES, load(z + i + v * LANES) * inverse[v]);
            store(log_p + i + v * LANES, load(log_p + i + v * LANES) - log_sum[v]);
        }
}

static void softmax(ptrdiff_t m, ptrdiff_t cols, double *z, double *log_p)
{
    ptrdiff_t col = 0;
    for (; col + 4 * LANES <= cols; col += 4 * LANES)
        softmax_strip(4, m * cols, cols, z + col, log_p + col);
    for (; col < cols; col += LANES) softmax_strip(1, m * cols, cols, z + col, log_p + col);
}

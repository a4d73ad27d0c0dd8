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
    return (Pade){1 + s * (5.0 / 44 + s * (1.0 / 792 + s * (1.0 / 665280))),
                  r * (0.5 + s * (1.0 / 66 + s * (1.0 / 15840)))};
}

/* exp(x) = top / bottom * scale. Splitting 2^k in two lets results overflow and go subnormal. */
typedef struct { vec top, bottom, scale; } Exponential;

INLINE Exponential exponential(vec x)
{
    x = at_most(at_least(x, -750), 750);
    vec k = (x * LOG2_E + ROUNDER) - ROUNDER, half = k * 0.5 + ROUNDER;
    Pade p = pade((x - k * LN2_HIGH) - k * LN2_LOW);
    return (Exponential){(p.even + p.odd) * power_of_two(half), p.even - p.odd,
                         power_of_two(k - (half - ROUNDER) + ROUNDER)};
}

INLINE vec vector_exp(vec x)
{
    Exponential e = exponential(x);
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
    vec x = at_most(at_least(z + z, -40), 40), rounded = x * LOG2_E + ROUNDER;
    Pade p = pade(x - (rounded - ROUNDER) * LN2);
    vec below = power_of_two(rounded) - 1, above = power_of_two(rounded) + 1;
    vec value = (below * p.even + above * p.odd) / (above * p.even + below * p.odd);
    return (Unit){value, 1 - value * value};
}

INLINE Unit logistic_unit(vec z)
{
    Exponential e = exponential(minus_abs(z));
    vec top = e.top * e.scale, inverse = 1 / (top + e.bottom);
    vec low = top * inverse, high = 1 - low;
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
    vec e = vector_exp(z);
    return (Unit){e, e};
}

INLINE Unit identity_unit(vec z) { return (Unit){z, splat(1)}; }

INLINE void map_units(Unit (*const unit)(vec), ptrdiff_t count, double *z, double *slope)
{
    if (!slope) {
        for (ptrdiff_t i = 0; i < count; i += LANES) store(z + i, unit(load(z + i)).value);
        return;
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        Unit u = unit(load(z + i));
        store(z + i, u.value);
        store(slope + i, u.slope);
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
    default: map_units(identity_unit, count, z, slope);
    }
}

static void softmax(ptrdiff_t m, ptrdiff_t cols, double *z, double *log_p)
{
    for (ptrdiff_t col = 0; col < cols; col += LANES) {
        const ptrdiff_t end = col + m * cols;
        /* The largest score's 1 is left out of the sum, so that log1p sees the rest unrounded. */
        vec top = load(z + col), rest = splat(0), ties = splat(-1);
        for (ptrdiff_t i = col; i < end; i += cols) top = if_less(top, load(z + i), load(z + i), top);
        for (ptrdiff_t i = col; i < end; i += cols) {
            vec shifted = load(z + i) - top, e = vector_exp(shifted);
            rest += if_less(shifted, splat(0), e, splat(0));
            ties += if_less(shifted, splat(0), splat(0), e);
            store(log_p + i, shifted);
            store(z + i, e);
        }
        vec inverse = 1 / (1 + (rest + ties)), log_sum = vector_log1p(rest + ties);
        for (ptrdiff_t i = col; i < end; i += cols) {
            store(z + i, load(z + i) * inverse);
            store(log_p + i, load(log_p + i) - log_sum);
        }
    }
}

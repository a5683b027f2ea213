// The body of a compare_f32_function. compare_f32.c includes it once for each VECTOR_BYTES.
typedef float reals __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int32_t masks __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
typedef double halves __attribute__((vector_size(VECTOR_BYTES), may_alias));

const struct compare_f32_limits most = *limits;
masks different = { 0 }, loud = { 0 }, holds = { 0 };
halves low = { 0 }, high = { 0 };
for (size_t at = 0; at < COMPARE_BLOCK * sizeof(float); at += VECTOR_BYTES) {
	reals a = *(const reals *)(got + at);
	reals b = *(const reals *)(want + at);
	masks differs = (masks)a != (masks)b;
	reals gap = (reals)((masks)(a - b) & differs & INT32_MAX);
	reals size = (reals)((masks)b & INT32_MAX);
	reals binade = (reals)((masks)b & EXPONENT_BITS);
	// A NaN fails each of these, and a zero of the other sign the first.
	masks quiet = (gap > LEAST_GAP) & (gap <= most.abs) & (gap <= most.rel * size) &
		      (gap <= most.ulp * binade) & (gap <= most.atol + most.rtol * size);
	loud |= differs & ~quiet;
	different -= differs;
	// In a quiet block, whatever is not finite is the same on both sides.
	holds |= (((masks)size > EXPONENT_BITS) & HOLDS_NAN) |
		 ((b == INFINITY) & HOLDS_PLUS_INFINITY) |
		 ((b == -INFINITY) & HOLDS_MINUS_INFINITY);
	doubles wide = __builtin_convertvector(gap, doubles);
	const halves *half = (const halves *)&wide;
	low += half[0] * half[0];
	high += half[1] * half[1];
}

int64_t count = 0;
double squares = 0;
unsigned held = 0;
for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++) {
	if (loud[lane])
		return false;
	count += different[lane];
	held |= (unsigned)holds[lane];
	squares += lane % 2 ? low[lane / 2] : high[lane / 2];
}
result->compared += COMPARE_BLOCK;
result->different += count;
result->got_holds |= held;
result->want_holds |= held;
result->sum_squares += squares;
return true;

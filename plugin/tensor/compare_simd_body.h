// The body of a compare_simd_function. compare_simd.c includes it once for each VECTOR_BYTES.
typedef double reals __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef int64_t masks __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
enum {
	LANES = VECTOR_BYTES / sizeof(double)
};

const reals zero = { 0 };
const reals min_binade = zero + limits->min_binade;
const reals max_binade = zero + limits->max_binade;
masks different = { 0 }, out = { 0 }, irregular = { 0 };
reals abs = zero, rel = zero, ulp = zero, excess = zero, squares = zero;

// A true comparison is -1 in its lane, so subtracting it counts.
for (int i = 0; i < COMPARE_BLOCK; i += LANES) {
	reals a = *(const reals *)(got + i);
	reals b = *(const reals *)(want + i);
	reals gap = MAGNITUDE(a - b);
	reals size = MAGNITUDE(b);
	reals allowed = limits->tolerance.atol + limits->tolerance.rtol * size;
	reals binade = (reals)((masks)b & EXPONENT_BITS);
	binade = PICK(binade > min_binade, binade, min_binade);
	binade = PICK(binade < max_binade, binade, max_binade);

	masks differs = gap > zero;
	different -= differs;
	out -= gap > allowed;
	irregular -= ~(gap < zero + INFINITY) | (~differs & ((masks)a != (masks)b));
	squares += gap * gap;

	// 0/0 is NaN, which is never greater.
	reals ratio = gap / size;
	abs = PICK(gap > abs, gap, abs);
	rel = PICK((ratio > rel) & (size > zero), ratio, rel);
	ratio = gap / (binade * limits->ulp_scale);
	ulp = PICK(ratio > ulp, ratio, ulp);
	ratio = gap / allowed;
	excess = PICK(ratio > excess, ratio, excess);
}

struct block_summary summary = { 0 };
for (int lane = 0; lane < LANES; lane++) {
	summary.different += different[lane];
	summary.out_of_tolerance += out[lane];
	summary.irregular += irregular[lane];
	summary.abs = MAX(summary.abs, abs[lane]);
	summary.rel = MAX(summary.rel, rel[lane]);
	summary.ulp = MAX(summary.ulp, ulp[lane]);
	summary.excess = MAX(summary.excess, excess[lane]);
	summary.sum_squares += squares[lane];
}
return summary;

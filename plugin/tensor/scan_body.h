// The body of a scan_function. scan.c includes it once for each VECTOR_BYTES.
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
for (int i = 0; i < SCAN_BLOCK; i += LANES) {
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

struct scan scan = { 0 };
for (int lane = 0; lane < LANES; lane++) {
	scan.different += different[lane];
	scan.out_of_tolerance += out[lane];
	scan.irregular += irregular[lane];
	scan.abs = MAX(scan.abs, abs[lane]);
	scan.rel = MAX(scan.rel, rel[lane]);
	scan.ulp = MAX(scan.ulp, ulp[lane]);
	scan.excess = MAX(scan.excess, excess[lane]);
	scan.sum_squares += squares[lane];
}
return scan;

// Pasted into every twin. A tap sees a kernel's variable as lanes, whether it is a scalar, a vector
// or a mask, and hands each lane to the shim.
extern "C" {
// A struct shim_tap. One that has no data is off.
extern const struct diverge_tap {
	void *data;
	int64_t rest[4];
} * diverge_taps;
extern const int64_t *diverge_sizes;
void diverge_tap_real(int64_t slot, int64_t index, double value);
void diverge_tap_integer(int64_t slot, int64_t index, int64_t value);
}

namespace diverge
{
template <class T> struct Broadcast {
	T value;
	T operator[](int64_t) const
	{
		return value;
	}
};

template <class T, int count> struct Lanes {
	T values[count];
	T operator[](int64_t lane) const
	{
		return values[lane];
	}
};

template <class T> Broadcast<T> lanes(const T &scalar)
{
	return { scalar };
}

// Cuts a term of a sum to a multiple of a power of two.
template <class T> void cut(T &term, int64_t exponent)
{
	double quanta = std::trunc(std::ldexp(static_cast<double>(term), -exponent));
	term = static_cast<T>(std::ldexp(quanta, exponent));
}

#if INDUCTOR_USE_VECTOR_TYPES()
template <class T, class Vector> __attribute__((noinline)) auto spill(Vector vector)
{
	Lanes<T, Vector::size()> spilled;
	vector.store(spilled.values);
	return spilled;
}

template <class T> auto lanes(const at::vec::Vectorized<T> &vector)
{
	return spill<T>(vector);
}

template <class T, int n> auto lanes(const at::vec::VectorizedN<T, n> &vectors)
{
	return spill<T>(vectors);
}

template <class T, class Vector> void cut_lanes(Vector &terms, int64_t exponent)
{
	auto spilled = spill<T>(terms);
	for (T &term : spilled.values)
		cut(term, exponent);
	terms = Vector::loadu(spilled.values);
}

template <class T> void cut(at::vec::Vectorized<T> &terms, int64_t exponent)
{
	cut_lanes<T>(terms, exponent);
}

template <class T, int n> void cut(at::vec::VectorizedN<T, n> &terms, int64_t exponent)
{
	cut_lanes<T>(terms, exponent);
}

template <class T, int n> __attribute__((noinline)) auto lanes(at::vec::VecMask<T, n> mask)
{
	constexpr int count = at::vec::VecMask<T, n>::size();
	Lanes<bool, count> spilled;
	for (int lane = 0; lane < count; lane++)
		spilled.values[lane] = mask.is_masked(lane);
	return spilled;
}
#endif

template <class T> void tap(int64_t slot, int64_t index, T value)
{
	if constexpr (std::is_integral_v<T>)
		diverge_tap_integer(slot, index, static_cast<int64_t>(value));
	else if constexpr (std::is_same_v<T, double>)
		diverge_tap_real(slot, index, value);
	else
		diverge_tap_real(slot, index, static_cast<float>(value));
}
} // namespace diverge

// Pasted into a confined kernel, where it stands for the pointer of each masked load.
#include <cstring>

namespace diverge
{
// A row of the table that the kernel is given.
struct Extent {
	int64_t first; // the buffer's first element, counted from the kernel's pointer
	int64_t end;
	int64_t filler; // the bits of every element outside it
};

// A temporary, so `lanes` lasts as long as the statement that loads from it.
template <class T> struct Confined {
	// The most that one load takes: a 512-bit vector of bytes.
	static constexpr int64_t most_lanes = 64;
	const T *data;
	Extent extent;
	T lanes[most_lanes];

	Confined(const T *data, const int64_t *row) : data(data), extent{ row[0], row[1], row[2] }
	{
	}

	T operator[](int64_t at) const
	{
		if (at >= extent.first && at < extent.end)
			return data[at];
		T filler;
		std::memcpy(static_cast<void *>(&filler), &extent.filler, sizeof(T));
		return filler;
	}

	const T *operator+(int64_t at)
	{
		if (at >= extent.first && at <= extent.end - most_lanes)
			return data + at;
		for (int64_t lane = 0; lane < most_lanes; lane++)
			lanes[lane] = (*this)[at + lane];
		return lanes;
	}
};
} // namespace diverge

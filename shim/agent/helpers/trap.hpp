// Follows tap.hpp in a kernel's debug build, where a tap only looks out for one element.
extern "C" {
extern struct {
	int64_t slot;
} diverge_trap;
void diverge_trap_tap(int64_t index, int64_t lane, double value);
void diverge_trap_store(const void *start);
}

namespace diverge
{
template <class T> void trap(int64_t lane, int64_t index, T value)
{
	diverge_trap_tap(index, lane, static_cast<double>(value));
}
} // namespace diverge
